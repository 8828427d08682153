"""The experiments in words. An effect is stated only where its interval shows it."""

import math
from collections.abc import Mapping

import pandas as pd

from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY, WINDOW_SAMPLES
from trimtab.analysis.counts.words import ANTAGONIST, CPI_NAMES, Glossary, by_chance, interval, level_in_words, percent
from trimtab.analysis.stats.estimates import Estimate
from trimtab.report.words import count, number
from trimtab.studies.cpi.experiments.detector import DetectorScore, detector_scores
from trimtab.studies.cpi.experiments.interference import worst_harm, worst_hidden_harm
from trimtab.studies.cpi.experiments.part import worst_overbooking

_CPI2 = (
    f"The detector CPI2 raises an alarm when {OUTLIERS_IN_AN_ANOMALY} of {WINDOW_SAMPLES} samples lie well above the "
    "CPI that it learnt from quiet runs at one frequency, the baseline."
)
_MULTIPLEXING = "more events than counters have to take turns (multiplexing)"
_ARRANGEMENTS = {"grouped": "in one group", "ungrouped": "counted apart"}


def experiment_findings(tables: Mapping[str, pd.DataFrame], glossary: Glossary) -> list[str]:
    """Tell of each experiment that has a table. `tables` have the column `group`."""
    tellers = {"interference": _interference_told, "detector": _detector_told, "multiplexing": _multiplexing_told}
    return [sentence for name, tell in tellers.items() if name in tables for sentence in tell(tables[name], glossary)]


def _interference_told(interference: pd.DataFrame, glossary: Glossary) -> list[str]:
    worst = worst_harm(interference)
    sentences = [_harm(worst)] if worst is not None else []
    hidden = worst_hidden_harm(interference)
    if hidden is not None:
        sentences.append(
            f"A faster clock can hide the harm: beside the antagonist at {level_in_words(hidden['clock_level'])}, "
            f"{hidden['group']} takes {_slowdown(hidden)}, yet its {glossary.cpi('ref-cycles')} is no worse than when "
            f"it runs alone at {hidden['hidden_from_ghz']:.2f} GHz."
        )
    return sentences


def _harm(harm: pd.Series) -> str:
    slowdown = Estimate.from_columns(harm, "slowdown")
    if not slowdown.has_interval:
        return (
            f"For the {ANTAGONIST} no effect is shown, since there is no interval. "
            "Repeat the runs, with it and without."
        )
    if not harm["shown"]:
        return (
            f"For the {ANTAGONIST} no effect is shown on time per instruction ({interval(slowdown)} for "
            f"{harm['group']}, which fares worst{by_chance(slowdown)}; {harm['basis']})."
        )
    if slowdown.value < 1:
        return (
            f"The {ANTAGONIST} is not shown to slow anything down, and {harm['group']} is faster beside it: "
            f"{_slowdown(harm)}."
        )
    return f"The {ANTAGONIST} costs {harm['group']} most: {_slowdown(harm)}."


def _slowdown(harm: pd.Series) -> str:
    slowdown = Estimate.from_columns(harm, "slowdown")
    return f"{percent(slowdown.value)} time per instruction ({interval(slowdown)}; {harm['basis']})"


def _detector_told(detector: pd.DataFrame, glossary: Glossary) -> list[str]:
    sentences = [_detector(score, glossary) for score in detector_scores(detector)]
    if sentences:
        sentences[0] = f"{_CPI2} {sentences[0]}"
    return sentences


def _detector(score: DetectorScore, glossary: Glossary) -> str:
    subject = f"With {glossary.term(CPI_NAMES[score.metric])}, CPI2"
    sentences = []
    if score.clock_changes:
        sentences.append(f"{subject} {_false_alarms(score)}")
        subject = "CPI2"
    if score.interfered:
        sentences.append(f"{subject} missed {score.missed} of {count(score.interfered, 'run')} with interference.")
    return " ".join(sentences)


def _false_alarms(score: DetectorScore) -> str:
    rates = score.rates
    if rates is None:
        return (
            f"raised false alarms in {score.false_alarms} of {count(score.clock_changes, 'quiet run')} at other "
            "frequencies. Noise alone may do that; analyse the runs again for the rate at the baseline frequency."
        )
    seen = (
        f"raised a false alarm on {rates.other_clocks:.1%} of the quiet samples at other frequencies, and on "
        f"{rates.baseline:.1%} at the baseline frequency."
    )
    if math.isnan(rates.margin):
        return f"{seen} For the clock no effect is shown, since there is no interval without repeats."
    excess = 100 * (rates.other_clocks - rates.baseline)
    low = excess - 100 * rates.margin
    high = excess + 100 * rates.margin
    ends = f"95% interval {low:+z.1f} to {high:+z.1f}"
    if low > 0:
        return f"{seen} The clock adds {excess:.1f} percentage points ({ends})."
    return f"{seen} The clock is not shown to add any ({ends} percentage points)."


def _multiplexing_told(multiplexing: pd.DataFrame, glossary: Glossary) -> list[str]:
    rows = worst_overbooking(multiplexing)
    if rows.empty:
        return [f"No valid run shows what happens when {_MULTIPLEXING}; see the column reason of runs.csv."]
    effects = [
        f"With cycles and instructions {_ARRANGEMENTS[row['events']]}, {_overbooking_effect(row)}."
        for _, row in rows.iterrows()
    ]
    return [" ".join([_how_to_count(rows, glossary), *effects])]


def _how_to_count(rows: pd.DataFrame, glossary: Glossary) -> str:
    distorted = set(rows["events"][rows["shown"]])
    cpi = glossary.term("Cycles CPI")
    as_a_group = "count cycles and instructions as one event group"
    if "grouped" in distorted:
        return f"{cpi} is distorted when {_MULTIPLEXING}, so count fewer events at a time."
    if distorted:
        return f"{cpi} can be distorted when {_MULTIPLEXING}, so {as_a_group}."
    return f"{cpi} is not shown to suffer when {_MULTIPLEXING}; to be safe, {as_a_group}."


def _overbooking_effect(row: pd.Series) -> str:
    bias = Estimate.from_columns(row, "bias")
    scatter = Estimate.from_columns(row, "scatter")
    effects = []
    if row["bias_shown"]:
        effects.append(f"is off by {percent(bias.value)} ({interval(bias)})")
    if row["scatter_shown"]:
        ends = f"95% interval {number(scatter.low)} to {number(scatter.high)}"
        effects.append(f"scatters {number(scatter.value)} times as widely as without multiplexing ({ends})")
    if effects:
        return f"the cycles CPI of {row['group']} {' and '.join(effects)}"
    if not bias.has_interval:
        return "no effect is shown on cycles CPI, since there is no interval; repeat the runs"
    worst = f"{row['group']}, which differs most{by_chance(bias)}"
    return f"no effect is shown on cycles CPI ({interval(bias)} for {worst})"
