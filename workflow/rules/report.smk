rule chapter:
    input:
        "results/{study}/{name}",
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
        title=plan.title,
        captions=CAPTIONS,
        code=plan.report_code,
    shell:
        "{resources.python:q} -m trimtab step chapter {params.title:q} {output:q} {input:q} 2>&1 | tee" " {log:q}"


rule paper_figure:
    input:
        plan.figure_data,
    output:
        directory("results/paper/{name}"),
    log:
        "results/logs/paper/{name}.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(),
    params:
        settings=plan.settings("figures"),
        code=plan.report_code,
    shell:
        "{resources.python:q} -m trimtab step figure {params.settings:q} {output:q} {input:q} 2>&1 | tee" " {log:q}"


rule manifest:
    input:
        plan.input_paths(),
        plan.receipts(),
        plan.results(),
        plan.chapters(),
        plan.paper_figures(),
    output:
        "results/manifest.json",
    log:
        "results/logs/manifest.log",
    conda:
        "../envs/tools.yaml"
    resources:
        **analysis(streams=True),
    params:
        settings=plan.whole_config(),
        counts=[len(plan.input_paths()), len(plan.receipts())],
        code=plan.analysis_code,
    shell:
        "{resources.python:q} -m trimtab step manifest {params.settings:q} {output:q} {params.counts}"
        " {input:q} 2>&1 | tee {log:q}"


rule page:
    input:
        rules.manifest.output,
        plan.chapters(),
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
        code=plan.report_code,
    shell:
        "{resources.python:q} -m trimtab step page {output.page:q} {input:q} 2>&1 | tee {log:q}"
