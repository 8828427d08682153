"""How a program scales, and what limits that."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from trimtab.analysis.scaling.factors import (
    EFFICIENCIES,
    FROM_COUNTERS,
    NOTABLE_FALL,
    by_variant,
    may_be_weak_scaling,
    scaling_limit,
)
from trimtab.analysis.scaling.words import PARALLEL_EFFICIENCY, each_change, limit_sentence
from trimtab.analysis.stats.estimates import Estimate, banerjee_ratio
from trimtab.analysis.stats.words import INTERVALS, cell, with_interval
from trimtab.model.result import Result
from trimtab.report.section import Findings
from trimtab.report.words import count, listing, number
from trimtab.studies.compare.stored import Scaling

_METHOD = [
    "Runs of one size count as repeats, and the smallest size is the base. Computation scaling = the base's total "
    "work / this size's, for a problem of one size. Global efficiency = parallel efficiency x computation scaling.",
    PARALLEL_EFFICIENCY,
    INTERVALS,
]
_OF_THREADS = (
    "With threads, parallel efficiency is also multiplied by thread efficiency: "
    "the share of a rank's work time for which its threads work."
)
_OF_COUNTERS = (
    "Computation scaling = instruction scaling (the base's instructions / this size's) x IPC scaling "
    "(instructions per cycle, over the base's) x frequency scaling (cycles per second of work, over the base's)."
)


def scaling_section(result: Result, scaling: Scaling) -> Findings:
    table = result.tables["scaling"]
    runs = by_variant(result.tables["runs"])
    curves = by_variant(table)
    section = Findings("Scaling", [], {}, _method(table))
    numbers: dict[str, object] = {}
    for variant, curve in sorted(curves.items(), key=lambda item: len(item[1]) == 1):
        sentences = _answer(curve, runs[variant], scaling)
        section.findings += [f"{variant}: {sentence}" if variant else sentence for sentence in sentences]
        section.tables[f"Scaling of {variant}" if variant else "Scaling"] = _scaling_page_table(curve, scaling)
        known = curve.iloc[-1].reindex(["speedup", *EFFICIENCIES]).dropna()
        prefix = "".join(f"{word}-" for word in re.findall(r"[^\W_]+", variant))
        numbers |= {prefix + name.replace("_", "-"): value for name, value in known.items()}
    section.findings += [
        *_against_the_first(runs, scaling["size_unit"]),
        *_single_runs(table, scaling["size_unit"]),
        _assumption(scaling),
    ]
    return replace(section, numbers=numbers)


def _method(table: pd.DataFrame) -> list[str]:
    further = {"thread_efficiency": _OF_THREADS, FROM_COUNTERS[0]: _OF_COUNTERS}
    return [*_METHOD, *(text for name, text in further.items() if name in table)]


def _answer(curve: pd.DataFrame, runs: pd.DataFrame, scaling: Scaling) -> Iterator[str]:
    base = curve.iloc[0]
    largest = curve.iloc[-1]
    size = count(largest["ranks"], scaling["size_unit"])
    if len(curve) == 1:
        yield f"All its runs have {size}, so add runs of another size to see how it scales."
        return
    span = f"from {base['ranks']:,.0f} to {size}"
    found = scaling_limit(runs, scaling["weak_scaling"])
    answer = f"{limit_sentence(found, base, largest, span)} {_speedup_sentence(base, largest, scaling)}"
    if not scaling["weak_scaling"] and may_be_weak_scaling(found, base, largest):
        answer = (
            f"The runs cannot tell what limits scaling until you say whether the problem grows {span}: "
            f"the total work grows {number(1 / largest['computation_scaling'])} times. "
            f"If it does, give --weak-scaling. If every run solves the same problem, {answer[0].lower()}{answer[1:]}"
        )
    yield answer
    unsure = [fall for fall in found.falls[1:] if not fall.left.has_interval and fall.left.value <= 1 - NOTABLE_FALL]
    if unsure:
        yield f"What else falls in these runs: {each_change(unsure, base, largest)}."


def _against_the_first(runs: Mapping[str, pd.DataFrame], unit: str) -> Iterator[str]:
    """Compare the variants' run times, since the one that scales better may still be slower."""
    (first, base), *others = runs.items()
    for variant, own in others:
        if shared := set(base["ranks"]) & set(own["ranks"]):
            size = max(shared)
            ratio = banerjee_ratio(*(table["run_ms"][table["ranks"] == size] for table in (own, base)))
            yield f"On {count(size, unit)}, {variant} takes {with_interval(ratio)} times as long as {first}."


def _speedup_sentence(base: pd.Series, largest: pd.Series, scaling: Scaling) -> str:
    speedup = Estimate.from_columns(largest, "speedup")
    what = "speed-up, scaled by the size of the problem," if scaling["weak_scaling"] else "speed-up"
    ideal = largest["ranks"] / base["ranks"]
    doubt = " The runs show neither a gain nor a loss." if speedup.low <= 1 <= speedup.high else ""
    return f"The {what} is {with_interval(speedup)}, where {ideal:,.4g} is ideal.{doubt}"


def _single_runs(table: pd.DataFrame, unit: str) -> list[str]:
    sizes = [f"{size:,}" for size in sorted(set(table["ranks"][table["repeats"] == 1]))]
    if not sizes:
        return []
    return [
        f"There is only one run at each of these numbers of {unit}s: {listing(sizes)}. "
        "A figure that rests on one run has no interval, so repeat those runs."
    ]


def _assumption(scaling: Scaling) -> str:
    if scaling["weak_scaling"]:
        return f"This assumes weak scaling: the problem grows in proportion to the {scaling['size_unit']}s."
    return (
        "This assumes strong scaling: every run solves the same problem. "
        f"If the problem grows with the {scaling['size_unit']}s, give --weak-scaling."
    )


def _scaling_page_table(table: pd.DataFrame, scaling: Scaling) -> pd.DataFrame:
    """Return the page's table, with a column for each size."""
    names = {"run_ms": "run time (ms)", "speedup": "speed-up", **EFFICIENCIES}
    known = [name for name in names if name in table and table[name].notna().any()]
    shown = {"Metric": ["Repeats", *(names[name][0].upper() + names[name][1:] for name in known)]}
    for _, row in table.iterrows():
        cells = [cell(Estimate.from_columns(row, name)) for name in known]
        shown[count(row["ranks"], scaling["size_unit"])] = [number(int(row["repeats"])), *cells]
    return pd.DataFrame(shown)
