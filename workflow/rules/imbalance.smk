rule analyse_imbalance:
    input:
        unpack(plan.trace("imbalance")),
    output:
        directory("results/imbalance/{name}"),
    log:
        "results/logs/imbalance/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        settings=plan.settings("imbalance"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step imbalance {params.settings:q} {output:q} {input.trace:q}"
        " {input.other:q} 2>&1 | tee {log:q}"


rule compare_runs:
    input:
        plan.compared,
    output:
        directory("results/compare/{name}"),
    log:
        "results/logs/compare/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        names=plan.compared_names,
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step compare {params.names:q} {output:q} {input:q} 2>&1 | tee" " {log:q}"
