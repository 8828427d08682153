"""Speed-up and efficiency over ranks or threads, for each variant of the other settings."""

from collections.abc import Mapping, Sequence

import pandas as pd

from trimtab.analysis.scaling.factors import EFFICIENCIES, scaling_limit, scaling_table
from trimtab.analysis.stats.estimates import Estimate, as_columns, ratio_to_itself, with_ends
from trimtab.analysis.stats.means import Mean, ratio
from trimtab.studies.experiments.columns import NAME, TIME
from trimtab.studies.experiments.design import Design
from trimtab.studies.experiments.quantities import shows_speed
from trimtab.studies.experiments.recordings import FIGURES
from trimtab.studies.experiments.stored import Axis, ExperimentSummary, crowded_names

CURVE = ["scaled_over", "curve_name"]
"""The columns that tell curves apart."""


def curves_table(
    design: Design, means: Mapping[str, Sequence[Mean]], summary: ExperimentSummary, recorded: pd.DataFrame | None
) -> pd.DataFrame:
    objective = summary["objective"]
    is_weak = any(axis["kind"] == "weak" for axis in design.axes)
    is_positive = not any(mean.value <= 0 for mean in means[objective])
    basis = objective if is_positive and shows_speed(objective, summary["maximise"], is_weak) else TIME
    is_rate = basis != TIME and summary["maximise"]
    timed = [variant for variant, mean in enumerate(means[basis]) if mean.value > 0]
    names = design.names()
    rows = []
    variants = []
    for axis in (axis for axis in design.axes if axis["sizes"]):
        sizes = design.table[axis["sizes"]].prod(axis="columns").to_list()
        for members in design.alike_but_for(axis["names"], timed):
            members.sort(key=sizes.__getitem__)
            curve = {"curve_name": design.name(members[0], design.others(axis["names"]))}
            for at in members:
                row = curve | {NAME: names[at]} | _point(axis, sizes, means, basis, is_rate, members[0], at)
                if basis != objective:
                    row |= as_columns({"objective_ratio": _ratio(means[objective], at, members[0])})
                rows.append(row)
            variants += members
    table = pd.concat([design.table.iloc[variants].reset_index(drop=True), pd.DataFrame(rows)], axis="columns")
    if rows and recorded is not None:
        factors = [_factors(curve, recorded, crowded_names(summary)) for _, curve in table.groupby(CURVE, sort=False)]
        table = table.join(pd.concat(factors))
        if "limited_by" in table:
            table["limited_by"] = table["limited_by"].fillna("")
    return table


def _ratio(means: Sequence[Mean], above: int, below: int) -> Estimate:
    return ratio_to_itself(means[above].runs) if above == below else ratio(means[above], means[below])


def _point(
    axis: Axis,
    sizes: Sequence[int],
    means: Mapping[str, Sequence[Mean]],
    basis: str,
    is_rate: bool,
    base: int,
    variant: int,
) -> dict[str, object]:
    is_weak = axis["kind"] == "weak"
    ideal = sizes[variant] / sizes[base]
    if is_rate:  # it counts the work of a larger problem already
        speedup = _ratio(means[basis], variant, base)
    else:
        speedup = _ratio(means[basis], base, variant).times(ideal if is_weak else 1)
    return {
        "scaled_over": " x ".join(axis["sizes"]),
        "scaled_size": sizes[variant],
        "scaled_by": basis,
        "weak_scaling": is_weak,
        "runs": means[basis][variant].runs,
        **as_columns({name: means[name][variant].estimate for name in (TIME, basis)} | {"speedup": speedup}),
        "ideal_speedup": ideal,
        **as_columns({"efficiency": speedup.times(1 / ideal)}),
    }


def recorded_along(curve: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame | None:
    """Return a curve's recorded runs, with its size as `ranks`; None unless they can say what limits it."""
    sizes = runs[NAME].map(curve.set_index(NAME)["scaled_size"])
    is_used = sizes.notna() & (runs["parallel_efficiency"] > 0)
    own = runs[is_used]
    sizes = sizes[is_used].astype(int)
    # Where a recording misses threads, their idle time would pass for a growth of the work.
    seen = own["recorded_ranks" if curve["scaled_over"].iloc[0] == "ranks" else "recorded_threads"]
    if sizes.nunique() < len(curve) or (seen / sizes).nunique() > 1:
        return None
    figures = own[FIGURES].assign(ranks=sizes)
    return figures if (own["thread_efficiency"] < 1).any() else figures.drop(columns="thread_efficiency")


def _factors(curve: pd.DataFrame, runs: pd.DataFrame, crowded: set[str]) -> pd.DataFrame:
    recorded = recorded_along(curve, runs)
    if recorded is None:
        return pd.DataFrame(index=curve.index)
    is_weak = bool(curve["weak_scaling"].iloc[0])
    table = scaling_table(recorded, is_weak).set_axis(curve.index)
    worst = scaling_limit(recorded, is_weak).falls[0]
    kept = with_ends(name for name in EFFICIENCIES if name in table)
    return table[kept].assign(limited_by=worst.efficiency if worst.is_sure and crowded.isdisjoint(curve[NAME]) else "")
