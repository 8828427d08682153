"""How runs compare."""

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.studies.compare.advice import Run, advise
from trimtab.studies.imbalance.findings import WHOLE_RUN_DEFINITIONS


def findings(result: Result) -> Section:
    first, *others = advise(result)
    headings = {key: metric.heading for key, metric in WHOLE_RUN_DEFINITIONS.items()}
    table = columns(
        result.tables["runs"],
        run="Run",
        resources="Resources",
        run_ms="Run time (ms)",
        **headings,
        straggler_pattern="Straggler",
    )
    method = [f"{heading} = {formula}; ideal {ideal}." for heading, formula, ideal in WHOLE_RUN_DEFINITIONS.values()]
    return Section("Runs side by side", [_against(run, first) for run in others], {"The runs": table}, method)


def _against(run: Run, first: Run) -> str:
    return (
        f"{run.name} takes {run.time_ratio:.2f} times as long as {first.name}, "
        f"with a load balance of {run.load_balance:.2f} against {first.load_balance:.2f} "
        f"and a parallel efficiency of {run.parallel_efficiency:.2f} against {first.parallel_efficiency:.2f}."
    )
