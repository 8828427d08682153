"""How runs compare."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.studies.compare.advice import Run, advise
from trimtab.studies.compare.estimates import from_columns
from trimtab.studies.compare.programs.findings import programs_section
from trimtab.studies.compare.programs.summary import summary_of
from trimtab.studies.compare.scaling_findings import scaling_section
from trimtab.studies.compare.summary import scaling_of
from trimtab.studies.compare.words import INTERVALS, cell, with_interval
from trimtab.studies.imbalance.findings import WHOLE_RUN_DEFINITIONS

_GROUP_HEADINGS = {
    "run_ms": "Run time (ms)",
    "time_ratio": "Time over the first's",
    "load_balance": "Load balance",
    "parallel_efficiency": "Parallel efficiency",
}


def findings(result: Result) -> Section:
    if programs := summary_of(result):
        return programs_section(result, programs)
    each_run = _each_run(result)
    if "groups" in result.tables:
        section = _groups(result.tables["groups"])
    elif scaling := scaling_of(result):
        section = scaling_section(result, scaling)
        if result.tables["scaling"]["repeats"].eq(1).all():
            section.findings += each_run.findings
    else:
        return each_run
    section.tables |= each_run.tables
    section.method += each_run.method
    return section


def _groups(groups: pd.DataFrame) -> Section:
    first, *others = rows = [row for _, row in groups.iterrows()]
    table = columns(groups, group="Group", repeats="Repeats")
    for name, heading in _GROUP_HEADINGS.items():
        table[heading] = [cell(from_columns(row, name)) for row in rows]
    sentences = [_group_against(row, first["group"]) for row in others]
    return Section("Runs side by side", sentences, {"The groups": table}, [INTERVALS])


def _group_against(row: pd.Series, first: str) -> str:
    name = row["group"]
    ratio = from_columns(row, "time_ratio")
    if not ratio.has_interval:
        return (
            f"In these runs {name} takes {with_interval(ratio)} times as long as {first}. "
            "A group of one run gives no interval, so that may be noise."
        )
    if ratio.low <= 1 <= ratio.high:
        answer = f"The runs show no difference between {name} and {first}"
    else:
        answer = f"{name} is {'faster' if ratio.high < 1 else 'slower'} than {first}"
    return f"{answer}: the ratio of their run times is {with_interval(ratio)}."


def _each_run(result: Result) -> Section:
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
