"""How a program scales, and what limits that."""

from typing import NamedTuple

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate
from trimtab.model.result import Result
from trimtab.report.section import Findings
from trimtab.report.words import count, listing, number
from trimtab.studies.compare.scaling import EFFICIENCIES, FROM_A_REPLAY, ScalingLimit, scaling_limit
from trimtab.studies.compare.stored import Scaling
from trimtab.studies.compare.words import INTERVALS, cell, with_interval

NOTABLE_FALL = 0.01
_METHOD = [
    "Runs of one size count as repeats, and the smallest size is the base. Computation scaling = the base's total "
    "work / this size's, for a problem of one size. Global efficiency = parallel efficiency x computation scaling.",
    "Parallel efficiency = load balance x communication efficiency. "
    "Communication efficiency = serialisation efficiency x transfer efficiency. Those two come from a replay with "
    "an ideal network, which is a model. The names are those of POP, the Performance Optimisation and "
    "Productivity project.",
    INTERVALS,
]


class _Factor(NamedTuple):
    meaning: str
    remedy: str


_FACTORS = {
    "load_balance": _Factor("how evenly the work is spread", "share the work out more evenly"),
    "communication_efficiency": _Factor("how little even the busiest has to wait", "communicate and wait less"),
    "serialisation_efficiency": _Factor("how little ranks wait for each other in turn", "break up those chains"),
    "transfer_efficiency": _Factor("how little time goes on moving data", "send less, or overlap it with work"),
    "computation_scaling": _Factor("how little the total work grows", "look for work that is repeated or slowed"),
}


def scaling_section(result: Result, scaling: Scaling) -> Findings:
    table = result.tables["scaling"]
    base = table.iloc[0]
    largest = table.iloc[-1]
    span = f"from {base['ranks']:,.0f} to {count(largest['ranks'], scaling['size_unit'])}"
    found = scaling_limit(result.tables["runs"], scaling["weak_scaling"])
    sentences = [
        f"{_limit_sentence(found, base, largest, span)} {_speedup_sentence(base, largest, scaling)}",
        *_single_runs(table, scaling["size_unit"]),
        _assumption(scaling),
    ]
    numbers = {name.replace("_", "-"): largest[name] for name in ["speedup", *EFFICIENCIES] if pd.notna(largest[name])}
    tables = {"Scaling": _scaling_page_table(table, scaling)}
    return Findings("Scaling", sentences, tables, list(_METHOD), numbers=numbers)


def _limit_sentence(found: ScalingLimit, base: pd.Series, largest: pd.Series, span: str) -> str:
    name = found.efficiency
    left = found.left
    words = _efficiency_in_words(name)
    change = f"from {base[name]:.2f} to {largest[name]:.2f}"
    if not left.has_interval:
        if left.value > 1 - NOTABLE_FALL:
            return (
                f"In these runs nothing costs {NOTABLE_FALL:.0%} or more of the efficiency {span}; "
                "repeat them to be sure."
            )
        return (
            f"In these runs {words} falls most {span}; repeat them before you act on that. "
            f"It goes {change}, where 1 is ideal, but without repeats that may be noise."
        )
    if left.high > 1 - NOTABLE_FALL:
        return (
            f"The runs do not show what limits scaling {span}; add repeats or larger runs to find out. "
            f"What does worst is {words}, which changes by "
            f"{left.value - 1:+.1%} (95% interval {left.low - 1:+.1%} to {left.high - 1:+.1%})."
        )
    subject = words[0].upper() + words[1:]
    remedy = _FACTORS[name].remedy
    fall = (
        f"It goes {change}, where 1 is ideal: a fall of {1 - left.value:.1%} "
        f"(95% interval {1 - left.high:.1%} to {1 - left.low:.1%})."
    )
    if not found.rivals:
        return f"{subject} limits scaling {span}, so {remedy}. {fall}"
    rivals = listing([_efficiency_in_words(rival) for rival in found.rivals])
    return (
        f"{subject} is one limit to scaling {span}, so {remedy}. {fall} "
        f"The runs do not show that it falls more than {rivals}."
    )


def _efficiency_in_words(name: str) -> str:
    mark = ", by a model" if name in FROM_A_REPLAY else ""
    return f"{EFFICIENCIES[name]} ({_FACTORS[name].meaning}{mark})"


def _speedup_sentence(base: pd.Series, largest: pd.Series, scaling: Scaling) -> str:
    speedup = Estimate.from_columns(largest, "speedup")
    what = "speed-up, scaled by the size of the problem," if scaling["weak_scaling"] else "speed-up"
    ideal = largest["ranks"] / base["ranks"]
    doubt = " The runs show neither a gain nor a loss." if speedup.low <= 1 <= speedup.high else ""
    return f"The {what} is {with_interval(speedup)}, where {ideal:,.4g} is ideal.{doubt}"


def _single_runs(table: pd.DataFrame, unit: str) -> list[str]:
    sizes = [f"{size:,}" for size in table["ranks"][table["repeats"] == 1]]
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
        f"If the problem grows with the {scaling['size_unit']}s, give --weak-scaling (weak_scaling in a config)."
    )


def _scaling_page_table(table: pd.DataFrame, scaling: Scaling) -> pd.DataFrame:
    """Return the page's table, with a column for each size."""
    names = {"run_ms": "run time (ms)", "speedup": "speed-up", **EFFICIENCIES}
    known = [name for name in names if table[name].notna().any()]
    shown = {"Metric": ["Repeats", *(names[name].capitalize() for name in known)]}
    for _, row in table.iterrows():
        cells = [cell(Estimate.from_columns(row, name)) for name in known]
        shown[count(row["ranks"], scaling["size_unit"])] = [number(int(row["repeats"])), *cells]
    return pd.DataFrame(shown)
