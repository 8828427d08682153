rule analyse_clocks:
    input:
        plan.records("clocks"),
    output:
        directory("results/clocks/{name}"),
    log:
        "results/logs/clocks/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step clocks {output:q} {input:q} 2>&1 | tee {log:q}"
