"""How runs compare."""

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.studies.imbalance.findings import WHOLE_RUN_FORMULAS


def findings(result: Result) -> Section:
    runs = result.tables["runs"]
    first, *others = runs.itertuples()
    sentences = [
        f"{run.run} takes {run.run_ms / first.run_ms:.2f} times as long as {first.run}, with a load balance of "
        f"{run.load_balance:.2f} "
        f"against {first.load_balance:.2f} and a parallel efficiency of {run.parallel_efficiency:.2f} against "
        f"{first.parallel_efficiency:.2f}."
        for run in others
    ]
    headings = {key: name for key, (name, _, _) in WHOLE_RUN_FORMULAS.items()}
    table = columns(
        runs, run="Run", resources="Resources", run_ms="Run time (ms)", **headings, straggler_pattern="Straggler"
    )
    return Section(
        "Runs side by side",
        sentences,
        {"The runs": table},
        [f"{name} = {formula}; ideal {ideal}." for name, formula, ideal in WHOLE_RUN_FORMULAS.values()],
    )
