from trimtab.studies.balance.options import Balance
from trimtab.studies.needs import Balancers, LoadsTrace, Need, Threads
from trimtab.studies.study import Study


def _needs(options: Balance) -> dict[str, Need]:
    return {
        "balancers": Balancers([options.strategy]),
        "trace": LoadsTrace(options.trace, options.format, selection=options),
        "threads": Threads(),
    }


STUDY = Study(
    name="balance",
    options=Balance,
    needs=_needs,
    description="Load-balancing traces to balance with known loads, by name.",
    rule="balance_trace",
    target="replay",
    order=35,
    threads=8,
)
