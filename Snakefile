from snakemake.utils import min_version

min_version("9.27")

from trimtab.report.captions import CAPTIONS
from trimtab.workflow.plan import MACHINE_TOKENS, Plan, store_listing
from trimtab.workflow.resources import analysis, measurement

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
include: "workflow/rules/cpi.smk"
include: "workflow/rules/clocks.smk"
include: "workflow/rules/replay.smk"
include: "workflow/rules/imbalance.smk"
include: "workflow/rules/alibaba.smk"
include: "workflow/rules/report.smk"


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
        plan.chapters(),
        plan.paper_figures(),


# Like `all`, but it measures nothing: a record that the store lacks is an error.
rule regenerate:
    input:
        rules.page.output,
