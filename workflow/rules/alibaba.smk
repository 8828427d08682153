rule convert_alibaba:
    input:
        unpack(plan.conversion_inputs),
    output:
        directory("results/converted/{key}"),
    log:
        "results/logs/converted/{key}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        settings=plan.conversion_settings,
        code=plan.reader_code,
    shell:
        "{resources.python:q} -m trimtab step convert {params.settings:q} {output:q} {input.trace:q}"
        " 2>&1 | tee {log:q}"


rule cluster_load_in_range:
    input:
        trace=plan.converted,
    output:
        directory("results/parts/{name}/load-{part}"),
    log:
        "results/logs/parts/{name}/load-{part}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        settings=plan.settings("alibaba", "replay"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cluster-load {params.settings:q} {output:q} {input:q}"
        " {wildcards.part} 2>&1 | tee {log:q}"


# An application's CPI spec needs the whole range, so anomalies wait for every part's sums.
rule cluster_anomalies_in_range:
    input:
        trace=plan.converted,
        loads=plan.parts("load"),
    output:
        directory("results/parts/{name}/anomalies-{part}"),
    log:
        "results/logs/parts/{name}/anomalies-{part}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        settings=plan.settings("alibaba", "replay"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cluster-anomalies {params.settings:q} {output:q}"
        " {input.trace:q} {wildcards.part} {input.loads:q} 2>&1 | tee {log:q}"


rule merge_cluster_ranges:
    input:
        plan.converted,
        plan.parts("load"),
        plan.parts("anomalies"),
    output:
        directory("results/alibaba/{name}"),
    log:
        "results/logs/alibaba/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        settings=plan.settings("alibaba", "replay"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cluster {params.settings:q} {output:q} {input:q} 2>&1 |" " tee {log:q}"


rule balance_cluster_range:
    input:
        trace=plan.converted,
    output:
        directory("results/parts/{name}/known-{part}"),
    log:
        "results/logs/parts/{name}/known-{part}.log",
    conda:
        "../envs/tools.yaml"
    threads: 8
    resources:
        **analysis(streams=True),
    params:
        settings=plan.settings("alibaba"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cluster-known {params.settings:q} {output:q} {input:q}"
        " {wildcards.part} --threads {threads} 2>&1 | tee {log:q}"


# A causal replay carries its placement forward, so it cannot be split by time.
rule replay_cluster:
    input:
        plan.converted,
        plan.parts("known"),
    output:
        directory("results/alibaba-replay/{name}"),
    log:
        "results/logs/alibaba-replay/{name}.log",
    conda:
        "../envs/tools.yaml"
    threads: 8
    resources:
        **analysis(streams=True),
    params:
        settings=plan.settings("alibaba"),
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step cluster-replay {params.settings:q} {output:q} {input:q}"
        " --threads {threads} 2>&1 | tee {log:q}"
