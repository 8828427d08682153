rule convert_alibaba:
    input:
        plan.inputs("results/converted/{key}"),
    output:
        directory("results/converted/{key}"),
    log:
        "results/logs/converted/{key}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule cluster_load_in_range:
    input:
        plan.inputs("results/parts/{name}/load-{part}"),
    output:
        directory("results/parts/{name}/load-{part}"),
    log:
        "results/logs/parts/{name}/load-{part}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule cluster_anomalies_in_range:
    input:
        plan.inputs("results/parts/{name}/anomalies-{part}"),
    output:
        directory("results/parts/{name}/anomalies-{part}"),
    log:
        "results/logs/parts/{name}/anomalies-{part}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule merge_cluster_ranges:
    input:
        plan.inputs("results/alibaba/{name}"),
    output:
        directory("results/alibaba/{name}"),
    log:
        "results/logs/alibaba/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule balance_cluster_range:
    input:
        plan.inputs("results/parts/{name}/known-{part}"),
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
        job=plan.request,
    shell:
        RUN_JOB


rule replay_cluster:
    input:
        plan.inputs("results/alibaba-replay/{name}"),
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
        job=plan.request,
    shell:
        RUN_JOB
