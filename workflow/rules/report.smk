rule chapter:
    input:
        plan.inputs("results/figures/{study}/{name}"),
    output:
        report(
            directory("results/figures/{study}/{name}"),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="{study}",
            subcategory="{name}",
            labels={"figure": "{figure}"},
        ),
    log:
        "results/logs/figures/{study}/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
        captions=plan.captions,
    shell:
        RUN_JOB


rule paper_figure:
    input:
        plan.inputs("results/paper/{name}"),
    output:
        report(
            directory("results/paper/{name}"),
            patterns=["page/{image}.png"],
            caption="../report/paper.rst",
            category="paper",
            subcategory="figures",
            labels={"figure": "{name}"},
        ),
    log:
        "results/logs/paper/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule paper_table:
    input:
        plan.inputs("results/tables/{name}"),
    output:
        report(
            directory("results/tables/{name}"),
            patterns=["{table}.tex"],
            caption="../report/paper.rst",
            category="paper",
            subcategory="tables",
            labels={"table": "{name}"},
        ),
    log:
        "results/logs/tables/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule manifest:
    input:
        plan.inputs("results/manifest.json"),
    output:
        "results/manifest.json",
    log:
        "results/logs/manifest.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streamed=["*"]),
    params:
        job=plan.request,
    shell:
        RUN_JOB


rule page:
    input:
        plan.inputs("results/report/index.html"),
    output:
        page="results/report/index.html",
        numbers="results/report/numbers.tex",
    log:
        "results/logs/report.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        job=plan.request,
    shell:
        RUN_JOB
