# Each study names its rule, such as analyse_cpi or replay_trace.
for study in all_studies():
    if study.rule:

        rule:
            name:
                study.rule
            input:
                plan.inputs("results/%s/{name}" % study.key),
            output:
                directory("results/%s/{name}" % study.key),
            log:
                "results/logs/%s/{name}.log" % study.key,
            conda:
                "../envs/tools.yaml"
            threads: study.threads
            resources:
                **analysis(),
            params:
                job=plan.request,
            shell:
                RUN_JOB
