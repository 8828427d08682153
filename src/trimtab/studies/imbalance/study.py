from trimtab.studies.imbalance.options import Imbalance
from trimtab.studies.needs import Need, Roster, TaskTrace
from trimtab.studies.study import Study


def _needs(options: Imbalance) -> dict[str, Need]:
    return {
        "roster": Roster(options.roster),
        "trace": TaskTrace(options.trace, options.format, options.time_unit, options.state_type),
    }


STUDY = Study(
    name="imbalance",
    options=Imbalance,
    needs=_needs,
    description="Task traces to analyse, by name.",
    rule="analyse_imbalance",
    target="imbalance",
    order=50,
)
