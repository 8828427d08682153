rule replay_trace:
    input:
        unpack(plan.trace("replay")),
    output:
        directory("results/replay/{name}"),
    log:
        "results/logs/replay/{name}.log",
    conda:
        "../envs/tools.yaml"
    threads: 8
    resources:
        **analysis(),
    params:
        settings=plan.settings("replay"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step replay {params.settings:q} {output:q} {input.trace:q}"
        " --threads {threads} 2>&1 | tee {log:q}"


rule replay_at_frequencies:
    input:
        unpack(plan.trace("frequency")),
    output:
        directory("results/frequency/{name}"),
    log:
        "results/logs/frequency/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        settings=plan.settings("frequency"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step frequency {params.settings:q} {output:q} {input.trace:q}"
        " {input.other:q} 2>&1 | tee {log:q}"
