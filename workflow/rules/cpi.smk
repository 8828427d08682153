rule analyse_cpi:
    input:
        plan.records("cpi"),
    output:
        directory("results/cpi/{name}"),
    log:
        "results/logs/cpi/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        settings=plan.settings("cpi"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cpi {params.settings:q} {output:q} {input:q} 2>&1 | tee" " {log:q}"
