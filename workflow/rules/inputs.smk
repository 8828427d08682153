rule download:
    output:
        directory("results/downloads/{key}"),
    log:
        "results/logs/downloads/{key}.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        settings=plan.download,
    shell:
        "{resources.python:q} -m trimtab step download {params.settings:q} {output:q} 2>&1 | tee {log:q}"


# Raw records are no declared output, since Snakemake deletes those: the rule writes only a receipt.
# It has no code param either, so that editing the library never starts it.
if plan.may_measure:

    rule measure:
        output:
            "results/receipts/{study}/{name}/{node}.json",
        log:
            "results/logs/receipts/{study}/{name}/{node}.log",
        conda:
            "../envs/tools.yaml"
        resources:
            **measurement(plan),
        params:
            settings=plan.settings(None, "by"),
            tools=plan.tools,
        shell:
            "{resources.python:q} -m trimtab step records {params.settings:q} {output:q} {wildcards.study}"
            " {wildcards.node} --measure 2>&1 | tee {log:q}"

else:

    rule find_records:
        output:
            "results/receipts/{study}/{name}/{node}.json",
        log:
            "results/logs/receipts/{study}/{name}/{node}.log",
        localrule: True
        conda:
            "../envs/tools.yaml"
        resources:
            **analysis(),
        params:
            settings=plan.settings(None, "by"),
            store=store_listing(),
        shell:
            "{resources.python:q} -m trimtab step records {params.settings:q} {output:q} {wildcards.study}"
            " {wildcards.node} 2>&1 | tee {log:q}"
