rule download:
    input:
        plan.inputs("results/downloads/{key}"),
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
        job=plan.request,
    shell:
        RUN_JOB


# It converts any trace that a study needs converted. Its name is that of release 1, which users' profiles may hold.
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
        **analysis(streamed=["*"]),
    params:
        job=plan.request,
    shell:
        RUN_JOB


BUILD = "results/builds/{key}.json"


rule build_program:
    input:
        plan.inputs(BUILD),
    output:
        BUILD,
    log:
        "results/logs/builds/{key}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **building(plan, BUILD),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule take_output:
    input:
        plan.inputs("results/outputs/{key}"),
    output:
        directory("results/outputs/{key}"),
    log:
        "results/logs/outputs/{key}.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
    shell:
        RUN_JOB


RECEIPT = "results/receipts/{study}/{name}/{node}.json"


# Raw records are no declared output, since Snakemake deletes those: the rule writes only a receipt.
rule measure:
    input:
        plan.inputs(RECEIPT, measures=True),
    output:
        RECEIPT,
    log:
        "results/logs/receipts/{study}/{name}/{node}.log",
    priority: 2
    conda:
        "../envs/tools.yaml"
    resources:
        **measurement(plan, RECEIPT),
    params:
        job=plan.request,
        tools=plan.tools,
    shell:
        RUN_JOB


# It takes the place of `measure` where nothing may be measured.
rule find_records:
    input:
        plan.inputs(RECEIPT, measures=False),
    output:
        RECEIPT,
    log:
        "results/logs/receipts/{study}/{name}/{node}.log",
    localrule: True
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
        tools=plan.tools,
    shell:
        RUN_JOB
