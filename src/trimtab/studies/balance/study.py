from trimtab.studies.balance.options import Balance
from trimtab.studies.needs import LoadsTrace, for_balancing
from trimtab.studies.study import Study

STUDY = Study(
    name="balance",
    options=Balance,
    needs=lambda options: for_balancing([options.strategy], LoadsTrace(options.trace, options.format, options)),
    description="Load-balancing traces to balance with known loads, by name.",
    rule="balance_trace",
    target="replay",
    order=35,
    threads=8,
)
