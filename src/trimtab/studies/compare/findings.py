"""How runs compare."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from trimtab.analysis.imbalance_summary import WHOLE_RUN_DEFINITIONS
from trimtab.analysis.scaling.factors import FROM_A_REPLAY
from trimtab.analysis.stats.estimates import Estimate
from trimtab.analysis.stats.words import INTERVALS, cell, with_interval
from trimtab.model.result import Result
from trimtab.report.marks import bases_of, without_interval_ends
from trimtab.report.section import Findings, columns
from trimtab.studies.compare.programs.findings import programs_section
from trimtab.studies.compare.scaling_findings import scaling_section
from trimtab.studies.compare.stored import programs_of, scaling_of

HEADING = "Runs side by side"
_REPEAT = (
    "; to be sure, repeat the runs and name the repeats with --group. "
    "One run of each gives no interval, so a difference may be noise"
)
_GROUP_HEADINGS = {
    "run_ms": "Run time (ms)",
    "time_ratio": "Time over the first's",
    "load_balance": "Load balance",
    "parallel_efficiency": "Parallel efficiency",
}


def findings(result: Result) -> Findings:
    if programs := programs_of(result):
        return programs_section(result, programs)
    if "groups" in result.tables:
        section = _groups_section(result.tables["groups"])
    elif scaling := scaling_of(result):
        section = scaling_section(result, scaling)
        if result.tables["scaling"]["repeats"].eq(1).all() and "variant" not in result.tables["scaling"]:
            section.findings += _each_run(result, advice="")
    else:
        section = Findings(HEADING, _each_run(result, _REPEAT))
    headings = {key: metric.heading for key, metric in WHOLE_RUN_DEFINITIONS.items()}
    section.tables["The runs"] = columns(
        result.tables["runs"],
        run="Run",
        resources="Resources",
        run_ms="Run time (ms)",
        **headings,
        straggler_pattern="Straggler",
    )
    section.method += [
        f"{heading} = {formula}; ideal {ideal}." for heading, formula, ideal in WHOLE_RUN_DEFINITIONS.values()
    ]
    return section


def _groups_section(groups: pd.DataFrame) -> Findings:
    rows = [row for _, row in groups.iterrows()]
    first, *others = rows
    table = columns(groups, group="Group", repeats="Repeats")
    for name, heading in _GROUP_HEADINGS.items():
        table[heading] = [cell(Estimate.from_columns(row, name)) for row in rows]
    sentences = [_group_against(row, first["group"]) for row in others]
    return Findings(HEADING, sentences, {"The groups": table}, [INTERVALS])


def _group_against(row: pd.Series, first: str) -> str:
    name = row["group"]
    ratio = Estimate.from_columns(row, "time_ratio")
    if not ratio.has_interval:
        return (
            f"In these runs {name} takes {with_interval(ratio)} times as long as {first}; repeat both to be sure. "
            "A group of one run gives no interval, so that may be noise."
        )
    if ratio.high < 1:
        answer = f"{name} is faster than {first}, so prefer it for speed"
    elif ratio.low > 1:
        answer = f"{name} is slower than {first}, so prefer {first} for speed"
    else:
        answer = f"The runs show no difference between {name} and {first}; more repeats may find a small one"
    return f"{answer}. The ratio of their run times is {with_interval(ratio)}."


def _each_run(result: Result, advice: str) -> list[str]:
    """Compare each run with the first. `advice` ends the first sentence."""
    first, lead, *rest = result.tables["runs"].itertuples()
    sentences = [
        f"{_time_against_first(lead, first)}{advice}. Load balance (mean over longest busy time) is "
        f"{lead.load_balance:.2f} against {first.load_balance:.2f}, and parallel efficiency (the mean share of "
        f"time spent busy) is {lead.parallel_efficiency:.2f} against {first.parallel_efficiency:.2f}; 1 is ideal."
    ]
    sentences += [
        f"{_time_against_first(run, first)}, with a load balance of {run.load_balance:.2f} "
        f"and a parallel efficiency of {run.parallel_efficiency:.2f}."
        for run in rest
    ]
    return sentences


def _time_against_first(run: Any, first: Any) -> str:
    return f"{run.run} takes {run.run_ms / first.run_ms:.2f} times as long as {first.run}"


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    is_from_a_model = any(name in FROM_A_REPLAY for name in without_interval_ends(shown))
    # Runs of mixed bases need no mark, since no count of theirs is compared.
    is_estimated = "estimated" in bases_of(rows, result)
    return [
        "Serialisation and transfer come from a model" if is_from_a_model else "",
        "Instructions, CPI and clock are estimated, not counted" if is_estimated else "",
    ]


def settings(result: Result, table: str) -> list[str]:
    of_programs = [*result.summary.get("labels", []), "result", "workload", "metric", "clock_level", "basis"]
    return ["run", "variant", "group", "ranks", "model", *of_programs]
