# Each study names its rule, such as analyse_cpi or replay_trace, or a rule for each of its stages.
for study in all_studies():
    for stage in study.all_stages:
        folder = ("parts/{name}/%s-{part}" if stage.parts else "%s/{name}") % stage.folder

        rule:
            name:
                stage.rule
            input:
                plan.inputs(f"results/{folder}"),
            output:
                directory(f"results/{folder}"),
            log:
                f"results/logs/{folder}.log",
            priority: 1
            conda:
                "../envs/tools.yaml"
            threads: stage.threads
            resources:
                **analysis(study.streamed),
            params:
                job=plan.request,
            shell:
                RUN_JOB
