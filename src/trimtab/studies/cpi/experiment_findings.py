"""The experiments in words. An effect is stated only where its interval shows it."""

import math

from trimtab.report.words import count, number
from trimtab.studies.cpi.advice import Advice, DetectorScore, Harm, Overbooking
from trimtab.studies.cpi.margins import Effect

_CPI_NAMES = {"cpi": "cycles CPI", "ref_cpi": "ref-cycles CPI"}
_FINE_BELOW = 0.1


def percent(ratio: float) -> str:
    """1.22 is +22%, and 1.012 is +1.2%."""
    change = ratio - 1
    return f"{change:+z.1%}" if abs(change) < _FINE_BELOW else f"{change:+z,.0%}"


def interval(ratio: Effect) -> str:
    return f"95% interval {percent(ratio.low)} to {percent(ratio.high)}"


def interference_findings(advice: Advice) -> list[str]:
    sentences = [_harm(advice.worst_harm)] if advice.worst_harm else []
    if hidden := advice.worst_hidden_harm:
        sentences.append(
            f"A higher clock hides it: disturbed at level {hidden.clock_level}, {hidden.group} takes "
            f"{percent(hidden.slowdown.value)} time ({interval(hidden.slowdown)}), "
            f"yet its ref-cycles CPI is no worse than when quiet at {hidden.hidden_from_ghz:.2f} GHz."
        )
    return sentences


def _harm(harm: Harm) -> str:
    slowdown = harm.slowdown
    if math.isnan(slowdown.low):
        return "For the antagonist no effect is shown, since there is no interval. Repeat the quiet and disturbed runs."
    if not harm.is_shown:
        chance = ", which chance can give among so many comparisons" if slowdown.low > 1 else ""
        return (
            f"For the antagonist no effect is shown on time per instruction ({interval(slowdown)} for {harm.group}, "
            f"which differs most{chance}; {harm.basis})."
        )
    change = f"{percent(slowdown.value)} time per instruction ({interval(slowdown)}; {harm.basis})"
    if slowdown.value < 1:
        return f"The antagonist is not shown to slow anything down, and {harm.group} is faster beside it: {change}."
    return f"The antagonist costs {harm.group} most: {change}."


def detector_findings(advice: Advice) -> list[str]:
    return [" ".join(_detector(score)) for score in advice.detector]


def _detector(score: DetectorScore) -> list[str]:
    name = _CPI_NAMES[score.metric]
    sentences = []
    if score.clock_changes:
        sentences.append(f"With {name}, CPI2 {_false_alarms(score)}")
    if score.interfered:
        subject = "It" if sentences else f"With {name}, CPI2"
        sentences.append(f"{subject} missed {score.missed} of {count(score.interfered, 'run')} with interference.")
    return sentences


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
    ends = f"95% interval {low:+z.1f} to {excess + 100 * rates.margin:+z.1f}"
    if low > 0:
        return f"{seen} The clock adds {excess:.1f} percentage points ({ends})."
    return f"{seen} The clock is not shown to add any ({ends} percentage points)."


def multiplexing_findings(advice: Advice) -> list[str]:
    if advice.overbooking is None:
        return []
    if not advice.overbooking:
        return ["For multiplexing no effect is shown, since there is no valid run with the counters overbooked."]
    return [f"With counters overbooked and events {row.events}, {_overbooking(row)}." for row in advice.overbooking]


def _overbooking(row: Overbooking) -> str:
    effects = []
    if row.is_biased:
        effects.append(f"is off by {percent(row.bias.value)} ({interval(row.bias)})")
    if row.is_scattered:
        ends = f"95% interval {number(row.scatter.low)} to {number(row.scatter.high)}"
        effects.append(f"scatters {number(row.scatter.value)} times as widely as with the counters to itself ({ends})")
    if effects:
        return f"the cycles CPI of {row.group} {' and '.join(effects)}"
    if math.isnan(row.bias.low):
        return "no effect is shown on cycles CPI, since there is no interval; repeat the runs"
    chance = "" if row.bias.low <= 1 <= row.bias.high else ", which chance can give among so many comparisons"
    return f"no effect is shown on cycles CPI ({interval(row.bias)} for {row.group}, which differs most{chance})"
