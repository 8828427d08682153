from snakemake.utils import min_version

min_version("9.27")

from trimtab.studies import all_studies
from trimtab.workflow.plan import RUN_JOB, Plan
from trimtab.workflow.resources import MACHINE_TOKENS, analysis, measurement
from trimtab.workflow.server import start_job_server

plan = Plan(workflow, config)
workflow.register_resource("machine", MACHINE_TOKENS)


report: "workflow/report/workflow.rst"


wildcard_constraints:
    name=r"[\w-]+",
    node=r"[\w-]+",
    study=r"[a-z-]+",
    key="[0-9a-f]+",
    part=r"\d+",


include: "workflow/rules/inputs.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/alibaba.smk"
include: "workflow/rules/report.smk"


onstart:
    if workflow.local_exec:
        start_job_server()


rule all:
    default_target: True
    input:
        rules.page.output,


rule cpi:
    input:
        plan.target("cpi"),


rule clocks:
    input:
        plan.target("clocks"),


rule replay:
    input:
        plan.target("replay"),


rule imbalance:
    input:
        plan.target("imbalance"),


rule figures:
    input:
        plan.figures(),


# Like `all`, but it measures nothing: a record that the store lacks is an error.
rule regenerate:
    input:
        plan.without_measuring,
