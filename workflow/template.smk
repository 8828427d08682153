# `snakemake` here does what `trimtab run` does. Both read config/config.yaml, or --configfile FILE.
from trimtab.workflow import SNAKEFILE

workflow.include(SNAKEFILE, overwrite_default_target=True)

# Your own rules go below. One that makes a trace, a measured program or one of its inputs runs first.
#
# rule my_trace:
#     input: "my-program"
#     output: "traces/{size}/tasks.csv"
#     shell: "./my-program {wildcards.size} > {output}"
