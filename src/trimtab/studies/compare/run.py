"""Runs side by side."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import cast

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import WHOLE_RUN, causes_of, summary_of
from trimtab.analysis.scaling.factors import WORK_COUNTS, by_variant, has_usable_counts, scaling_table
from trimtab.analysis.scaling.one_run import rank_efficiencies, run_size
from trimtab.analysis.spread import spread_metrics
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.groups import group_table, groups_of, has_several_sizes, require_two
from trimtab.studies.compare.options import Compare
from trimtab.studies.compare.programs.changes import compare_programs
from trimtab.studies.compare.stored import NoScaling, Scaling
from trimtab.studies.compare.variants import variants_of
from trimtab.support.names import listed

_FROM_THE_SUMMARY = ["resources", "step_ms", *WHOLE_RUN, "straggler_pattern"]
_MIN_STEPS = 5
"""A run with fewer has no course over time to show."""


def run(options: Compare, runs: Mapping[str, Result]) -> Result:
    of_programs = [name for name, result in runs.items() if result.study == "cpi"]
    of_traces = [name for name in runs if name not in of_programs]
    if of_programs and of_traces:
        raise InputError(
            f"{of_programs[0]}: not a result of `trimtab imbalance`, as {of_traces[0]} is, but of a CPI study. "
            "The two kinds cannot be compared; give results of one kind"
        )
    if of_traces:
        return _compare_traces(options, runs)
    if options.weak_scaling:
        raise InputError("weak scaling applies to results of `trimtab imbalance`, and these are of a CPI study")
    require_two(options.groups)
    return compare_programs(runs, options.groups)


def _compare_traces(options: Compare, runs: Mapping[str, Result]) -> Result:
    table = pd.DataFrame([_trace_row(name, result) for name, result in runs.items()])
    if not (table["thread_efficiency"] < 1).any():
        del table["thread_efficiency"]
    tables = {"runs": table}
    for kind in ("metrics", "kinds"):
        tables[kind] = _stacked({name: result.tables[kind] for name, result in runs.items()})
    summary: Scaling | NoScaling = NoScaling(size_unit=None)
    notes = []
    if table["step_ms"].nunique() > 1:
        steps = _common_steps(runs)
        if steps is None:
            notes.append("The runs use different steps, so only their whole-run figures compare.")
        else:
            tables["common_steps"] = steps

    if table["ranks"].nunique() == 1:
        require_two(options.groups)
    if options.groups:
        table["group"] = groups_of(list(runs), options.groups)
    if has_several_sizes(table):
        variants, on_variants = variants_of(table, options.parts)
        if variants.nunique() > 1:
            table.insert(1, "variant", variants)
        tables, on_copies = _without_copies(tables, *table.columns.intersection(["variant", "ranks"]))
        tables["scaling"] = scaling_table(tables["runs"], options.weak_scaling)
        has_ranks = any(map(_has_ranks, runs.values()))
        summary = Scaling(weak_scaling=options.weak_scaling, size_unit="rank" if has_ranks else "resource")
        notes += on_variants + on_copies
        notes += _size_notes(runs) + _counts_notes(table)
    elif options.groups:
        if options.weak_scaling:
            raise InputError("groups of one size each are compared by run time; drop them or weak scaling")
        tables, on_copies = _without_copies(tables, "group")
        tables["groups"] = group_table(tables["runs"], options.groups)
        notes += on_copies
    elif options.weak_scaling:
        raise InputError(f"weak scaling needs runs of two or more sizes, and all have the size {table['ranks'][0]:,}")
    return Result("compare", tables, dict(summary), notes)


def _trace_row(name: str, result: Result) -> dict[str, object]:
    summary = summary_of(result)
    row = {"run": name, **{key: result.summary[key] for key in _FROM_THE_SUMMARY}, "ranks": run_size(result)}
    row |= rank_efficiencies(result)
    if counts := summary["work_counts"]:
        causes = causes_of(result)
        with_missing_ranks = run_size(result) / causes["ranks"] if causes else 1
        row |= {key: total * with_missing_ranks for key, total in cast(Mapping[str, float], counts).items()}
    return row


def _counts_notes(table: pd.DataFrame) -> list[str]:
    notes = []
    for runs in by_variant(table).values():
        lacks = runs.reindex(columns=WORK_COUNTS).isna().any(axis=1)
        if lacks.any() and not lacks.all():
            notes.append(
                f"Computation scaling is not split, since these have no counts: {listed(runs['run'][lacks].to_list())}."
            )
        elif not lacks.any() and not has_usable_counts(runs):
            notes.append(
                "Computation scaling is not split, since the counts cover more of the work in some runs than in others."
            )
    return notes


def _has_ranks(result: Result) -> bool:
    return causes_of(result) is not None or summary_of(result)["single_rank"]


def _size_notes(runs: Mapping[str, Result]) -> list[str]:
    notes = []
    without_ranks = [name for name, result in runs.items() if not _has_ranks(result)]
    if 0 < len(without_ranks) < len(runs):
        notes.append(
            f"These results have no ranks, so each of their resources counts as one: {listed(without_ranks)}. "
            "If release 1 wrote them, analyse their traces again, since their figures include the start-up."
        )
    incomplete = [name for name, result in runs.items() if (causes := causes_of(result)) and causes["missing_ranks"]]
    if incomplete:
        notes.append(f"Ranks are missing from {listed(incomplete)}. They count as working like the mean of the others.")
    return notes


def _without_copies(tables: dict[str, pd.DataFrame], *repeats_share: str) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Leave out each run that equals an earlier repeat. It would pass for proof that there is no noise."""
    runs = tables["runs"]
    copies = runs["run"][runs.duplicated([*repeats_share, *WHOLE_RUN])].to_list()
    if not copies:
        return tables, []
    kept = {name: table[~table["run"].isin(copies)].reset_index(drop=True) for name, table in tables.items()}
    return kept, [f"Equal in every figure to an earlier repeat, and so left out as copies: {listed(copies)}."]


def _common_steps(runs: Mapping[str, Result]) -> pd.DataFrame | None:
    """Return the imbalance in the narrowest step that each run's steps add up to; None if that is too wide for one.

    Wider steps hide imbalance, so only equal ones compare.
    """
    widths = {name: Fraction(str(result.summary["step_ms"])) for name, result in runs.items()}
    common = Fraction(
        math.lcm(*(width.numerator for width in widths.values())),
        math.gcd(*(width.denominator for width in widths.values())),
    )
    if any(result.summary["run_ms"] < _MIN_STEPS * common for result in runs.values()):
        return None
    by_run = {name: _imbalance_in_wider_steps(result, int(common / widths[name])) for name, result in runs.items()}
    return _stacked(by_run).assign(step_ms=float(common))


def _stacked(by_run: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return one table of all the runs, with the run's name as its first column."""
    return pd.concat(by_run, names=["run"]).reset_index("run").reset_index(drop=True)


def _imbalance_in_wider_steps(result: Result, steps_in_one: int) -> pd.DataFrame:
    steps = result.tables["metrics"].drop_duplicates("step")
    start_ms = steps["start_ms"].to_numpy()
    end_ms = steps["end_ms"].to_numpy()
    widths = (end_ms - start_ms)[:, None]
    busy_ms = result.tables["utilization"]["utilization"].to_numpy().reshape(len(steps), -1) * widths
    _, first = np.unique(steps["step"].to_numpy() // steps_in_one, return_index=True)
    metrics = spread_metrics(np.add.reduceat(busy_ms, first) / np.add.reduceat(widths, first))
    ends = np.maximum.reduceat(end_ms, first)
    return pd.DataFrame({"start_ms": start_ms[first], "end_ms": ends, "it": metrics["it"], "avg": metrics["avg"]})
