"""How each variant scales and, if it was recorded, what limits that and who holds it up."""

import pandas as pd

from trimtab.analysis.imbalance_summary import Limit
from trimtab.analysis.scaling.factors import EFFICIENCIES, FROM_A_REPLAY, may_be_weak_scaling, scaling_limit
from trimtab.analysis.scaling.words import limit_sentence
from trimtab.analysis.stats.estimates import Estimate
from trimtab.analysis.stats.words import TOO_WIDE, is_too_wide
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.experiments.columns import NAME, TIME
from trimtab.studies.experiments.curves import CURVE, recorded_along
from trimtab.studies.experiments.stored import ExperimentSummary, crowded_names
from trimtab.studies.experiments.words import ratio_in_words, reaches_zero

MOST_TOLD = 4
"""Of curves or causes. The tables have the others."""
_UNITS = {"ranks": "rank", "threads": "thread", "ranks x threads": "thread"}
LIMITS = {
    Limit.RANK: "one rank",
    Limit.NODE: "one node",
    Limit.STAGE: "one stage of a pipeline",
    Limit.HOST: "GPUs that wait for their hosts",
    Limit.BUBBLE: "a pipeline's bubble",
    Limit.UNEVEN_WORK: "uneven work",
    Limit.LATE_START: "a late start",
    Limit.THREADS: "idle threads",
    Limit.SERIALISATION: "ranks that wait in turn",
    Limit.TRANSFER: "moving data",
    Limit.NONE: "nothing",
    Limit.UNKNOWN: "unknown",
}


def on_scaling(table: pd.DataFrame, valid: pd.DataFrame, summary: ExperimentSummary) -> list[str]:
    sentences = []
    for _, own in table.groupby("scaled_over", sort=False):
        curves = [curve for _, curve in own.groupby(CURVE, sort=False)]
        if len(curves) > MOST_TOLD:
            curves.sort(key=lambda curve: curve["efficiency"].iloc[-1])
            sentences.append(_on_many_curves(own, curves))
            curves = [curves[-1], curves[0]]
        sentences += [_on_a_curve(curve, valid, summary) for curve in curves]
    basis, objective = table["scaled_by"].iloc[0], summary["objective"]
    if basis != objective:
        sentences.append(
            f"Speed-up goes by {TIME}, start-up included, since {objective} is not known to be a positive time or rate "
            "of the whole problem. If it is one, name it like solve_s or cells_per_s."
        )
    for axis in summary["axes"]:
        if axis["kind"] == "weak":
            counts_all = f", and that {basis} counts all of it" if basis == objective and summary["maximise"] else ""
            sentences.append(
                f"Since {listing(axis['names'])} go together, this is weak scaling. "
                f"It assumes that the work grows in proportion to the {' x '.join(axis['sizes'])}{counts_all}."
            )
    return sentences


def _on_many_curves(table: pd.DataFrame, worst_first: list[pd.DataFrame]) -> str:
    low, high = (number(curve["efficiency"].iloc[-1]) for curve in (worst_first[0], worst_first[-1]))
    scaling = "weak scaling" if table["weak_scaling"].iloc[0] else "scaling"
    sentence = (
        f"In {len(worst_first):,} curves of {scaling} over {table['scaled_over'].iloc[0]}, the efficiency "
        f"by {table['scaled_by'].iloc[0]} at the largest size is {low} to {high}, where 1 is ideal. "
        "The highest and the lowest follow."
    )
    limits = pd.Series([curve["limited_by"].iloc[0] for curve in worst_first if "limited_by" in curve], dtype="str")
    tally = [
        f"{EFFICIENCIES[str(name)]}{' (by a model)' if name in FROM_A_REPLAY else ''} in {times:,}"
        for name, times in limits[limits != ""].value_counts().items()
    ]
    return f"{sentence} What falls most is {listing(tally)}." if tally else sentence


def _on_a_curve(curve: pd.DataFrame, valid: pd.DataFrame, summary: ExperimentSummary) -> str:
    base = curve.iloc[0]
    largest = curve.iloc[-1]
    span = f"from {base['scaled_size']:,} to {count(largest['scaled_size'], _UNITS[base['scaled_over']])}"
    speedup, efficiency = (Estimate.from_columns(largest, name) for name in ("speedup", "efficiency"))
    subject = f"With {base['curve_name']}, the" if base["curve_name"] else "The"
    basis = base["scaled_by"]
    if base["weak_scaling"]:
        sentence = (
            f"{subject} efficiency of weak scaling {span} is {ratio_in_words(efficiency)} by {basis}, where 1 is ideal."
        )
    else:
        sentence = (
            f"{subject} speed-up {span} is {ratio_in_words(speedup)} by {basis}. "
            f"The ideal is {largest['ideal_speedup']:,.4g}, so the efficiency is {number(efficiency.value)}."
        )
        is_open = speedup.low <= 1 <= speedup.high and not is_too_wide(speedup)
        sentence += " The runs show neither a gain nor a loss." if is_open else ""
    if pd.notna(largest.get("objective_ratio")):
        factor = ratio_in_words(Estimate.from_columns(largest, "objective_ratio"))
        sentence += f" Over those sizes, {summary['objective']} changes by a factor of {factor}."
    if not summary["is_recorded"]:
        return sentence
    if not crowded_names(summary).isdisjoint(curve[NAME]):
        return f"{sentence} With too few CPUs, the recordings cannot say what else limits scaling."
    return f"{sentence} {_on_the_limit(curve, valid, span)}"


def _on_the_limit(curve: pd.DataFrame, valid: pd.DataFrame, span: str) -> str:
    recorded = recorded_along(curve, valid)
    if recorded is None:
        return "The recordings cannot say what limits that: they miss a size, or some of its ranks or threads."
    is_weak = bool(curve["weak_scaling"].iloc[0])
    found = scaling_limit(recorded, is_weak)
    base, largest = (curve.assign(ranks=curve["scaled_size"]).iloc[at] for at in (0, -1))
    sentence = limit_sentence(found, base, largest, span)
    if not is_weak and may_be_weak_scaling(found, base, largest):
        sentence += " That holds only if every size solves the same problem."
    return sentence


def on_causes(variants: pd.DataFrame, valid: pd.DataFrame) -> list[str]:
    recorded = variants[variants[NAME].isin(valid[NAME][valid["limited_by"] != ""])]  # a single rank has no verdict
    is_named = (recorded["cause_rank"] != "") | (recorded["cause_node"] != "")
    named = recorded[is_named].sort_values("gain_ms", ascending=False, kind="stable")
    sentences = [_on_a_cause(row) for _, row in named.head(MOST_TOLD).iterrows()]
    if len(named) > MOST_TOLD:
        sentences.append(f"variants.csv names a rank or a node for {len(named) - MOST_TOLD:,} more.")
    for limit, own in recorded[~is_named].groupby("limited_by", sort=False):
        names = listing(own[NAME].to_list(), 3)
        if limit == Limit.NONE:
            sentences.append(f"No rank holds up {names}.")
        elif limit == Limit.UNKNOWN:
            sentences.append(f"The recordings cannot tell what holds up {names}.")
        elif limit in (Limit.RANK, Limit.NODE):
            sentences.append(f"In {names}, {LIMITS[Limit(limit)]} holds up the run, but the repeats differ on which.")
        elif limit:
            mark = ", by a model" if limit in (Limit.SERIALISATION, Limit.TRANSFER) else ""
            sentences.append(f"What holds up {names} is {LIMITS[Limit(str(limit))]}{mark}.")
        else:
            sentences.append(f"The repeats do not agree on what holds up {names}.")
    return sentences


def _on_a_cause(row: pd.Series) -> str:
    rank, node = row["cause_rank"], row["cause_node"]
    who = f"{rank} on node {node}" if rank and node else rank or f"node {node}"
    how = {Limit.LATE_START: " by starting late", Limit.THREADS: " with idle threads"}.get(row["limited_by"], "")
    runs = f"{row['agreeing_runs']:,} of {count(row['recorded_runs'], 'recorded run')}"
    sentence = f"In {runs}, {who} holds up {row[NAME]}{how}."
    gain = Estimate.from_columns(row, "gain_ms")
    if pd.isna(gain.value):
        return sentence
    sentence += f" A model predicts that a fix gains {duration(gain.value)}"
    if reaches_zero(gain):
        sentence += f" ({TOO_WIDE})"
    elif gain.has_interval:
        sentence += f" (95% interval over the repeats {duration(gain.low)} to {duration(gain.high)})"
    return f"{sentence}."
