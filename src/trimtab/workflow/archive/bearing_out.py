"""Whether an experiment's new measurement bears out the published one.

Two honest 95% intervals often miss each other's mean, so the test is Welch's on their difference. The rate of false
alarms is shared among all figures, or a scan of twenty variants would nearly always fail.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtr

from trimtab.analysis.stats.estimates import Estimate, error_of_difference
from trimtab.analysis.stats.margins import StandardError, t_quantile
from trimtab.analysis.stats.means import Mean, difference
from trimtab.analysis.stats.words import cell
from trimtab.report.words import count, listing, number
from trimtab.workflow.archive.estimates import Estimates, Figure

_ROUNDING = 1e-6
"""Another compiler or order of summation moves a computed result by less."""
_MOST_LINES = 20


@dataclass(frozen=True)
class Judgement:
    is_borne_out: bool
    lines: list[str]
    """The verdict, and then its grounds."""


class _Pair(NamedTuple):
    measure: str
    variant: str
    old: Figure
    new: Figure

    @property
    def has_repeats(self) -> bool:
        return min(self.old.mean.runs, self.new.mean.runs) > 1

    @property
    def has_a_factor(self) -> bool:
        return min(self.old.value, self.new.value) > 0

    @property
    def log_factor(self) -> float:
        return math.log(self.new.value) - math.log(self.old.value)

    @property
    def errors(self) -> list[StandardError]:
        """Those of `log_factor`."""
        return [figure.mean.error_over(figure.value) for figure in (self.old, self.new)]

    def __str__(self) -> str:
        return f"{self.variant}: {self.measure} was {_shown(self.old)}, is {_shown(self.new)}"


class _Test(NamedTuple):
    p_value: float
    finding: str


def _shown(figure: Figure) -> str:
    if figure.low is None or figure.high is None or figure.low == figure.high:
        return f"{figure.value:.8g}"
    return cell(Estimate(figure.value, figure.low, figure.high))


def judged(old: Estimates, new: Estimates, is_same_machine: bool, false_alarm_rate: float) -> Judgement:
    pairs, lacking = _paired(old, new)
    repeated = [pair for pair in pairs if pair.has_repeats]
    noisy_measures = dict.fromkeys(p.measure for p in repeated if p.old.mean.error.size or p.new.mean.error.size)
    noisy = [[pair for pair in repeated if pair.measure == measure] for measure in noisy_measures]
    exact = [pair for pair in repeated if pair.measure not in noisy_measures]
    wrong = lacking + [str(p) for p in exact if not math.isclose(p.old.value, p.new.value, rel_tol=_ROUNDING)]
    moved = _failed([test for own in noisy for test in _tests_of_values(own)], false_alarm_rate)
    ratio_tests = [test for own in noisy for test in _tests_of_ratios(own)]
    skewed = _failed(ratio_tests, false_alarm_rate)
    is_overturned, about_the_best = _winners(old, new)
    unrepeated = list(dict.fromkeys(pair.variant for pair in pairs if not pair.has_repeats))
    has_ratios = any(sum(pair.has_a_factor for pair in own) > 1 for own in noisy)

    is_borne_out = False
    if wrong or is_overturned or (moved if is_same_machine else skewed):
        verdict = "the new results do not bear out the old."
    elif unrepeated or not pairs:
        verdict = f"cannot tell, since {listing(unrepeated) or 'it'} had no repeats. Give it `repeats: 5`."
    elif moved and not has_ratios:
        verdict = "cannot tell, since this is another machine, and there are no ratios between variants to compare."
    else:
        is_borne_out = True
        what = "in the ratios between variants" if moved else "within their intervals"
        verdict = f"the new results bear out the old, {what}."
    lines = [verdict, *_at_most(wrong)]
    if moved and not is_same_machine:
        lines.append("The figures themselves differ, as they may on another machine:")
    lines += _at_most(moved)
    if has_ratios and (moved or not is_same_machine):
        lines += [f"The ratios between variants {'differ:' if skewed else 'hold.'}", *_at_most(skewed)]
    if not repeated:
        lines += _at_most([str(pair) for pair in pairs])
    if is_borne_out and noisy:
        lines.append(_reach([pair for own in noisy for pair in own], false_alarm_rate))
    return Judgement(is_borne_out, [*filter(None, lines), *_at_most(about_the_best)])


def _paired(old: Estimates, new: Estimates) -> tuple[list[_Pair], list[str]]:
    pairs = []
    lacking: dict[str, list[str]] = {}
    for measure, figures in old.measures.items():
        for variant, figure in figures.items():
            if again := new.measures.get(measure, {}).get(variant):
                pairs.append(_Pair(measure, variant, figure, again))
            else:
                lacking.setdefault(variant, []).append(measure)
    return pairs, [f"{variant}: no valid run has {listing(measures)} now" for variant, measures in lacking.items()]


def _failed(tests: Sequence[_Test], false_alarm_rate: float) -> list[str]:
    return [test.finding for test in tests if test.p_value < false_alarm_rate / len(tests)]


def _p_value(total: float, errors: Sequence[StandardError]) -> float:
    """Return Welch's, for a sum of independent means."""
    size = math.hypot(*(error.size for error in errors))
    if size == 0:  # in a measure that is noisy elsewhere, this is rounding
        return 1.0
    freedom = 1 / sum((error.size / size) ** 4 / error.degrees_of_freedom for error in errors)
    return float(2 * stdtr(freedom, -abs(total) / size))


def _tests_of_values(pairs: Sequence[_Pair]) -> list[_Test]:
    tests = [_Test(difference(pair.new.mean, pair.old.mean).p_value, str(pair)) for pair in pairs]
    positive = [pair for pair in pairs if pair.has_a_factor]
    if len(positive) < 2:
        return tests
    # A change of all variants can be too small to show in any one. Within the published intervals, it is drift.
    total = sum(pair.log_factor for pair in positive)
    shift = total / len(positive)
    width = statistics.median(_relative_margin(pair.old.mean) for pair in positive)
    p_value = _p_value(total, [error for pair in positive for error in pair.errors]) if abs(shift) > width else 1.0
    finding = f"Over all variants, {pairs[0].measure} is {number(math.exp(shift))} times what it was"
    return [_Test(p_value, finding), *tests]


def _relative_margin(mean: Mean) -> float:
    return mean.estimate.high / mean.value - 1


def _tests_of_ratios(pairs: Sequence[_Pair]) -> list[_Test]:
    """Test each variant against the one that changed by the median factor, so that only the odd ones are named."""
    tests = [_Test(difference(p.new.mean, p.old.mean).p_value, str(p)) for p in pairs if not p.has_a_factor]
    positive = [pair for pair in pairs if pair.has_a_factor]
    if len(positive) < 2:
        return tests
    base = sorted(positive, key=lambda pair: pair.log_factor)[(len(positive) - 1) // 2]
    for pair in (pair for pair in positive if pair is not base):
        was, now = number(pair.old.value / base.old.value), number(pair.new.value / base.new.value)
        finding = f"{pair.variant}: {pair.measure} was {was} times that of {base.variant}, is {now} times"
        tests.append(_Test(_p_value(pair.log_factor - base.log_factor, [*pair.errors, *base.errors]), finding))
    return tests


def _reach(pairs: Sequence[_Pair], false_alarm_rate: float) -> str:
    """Say how large a change could have gone unseen. Noisy results bear out nearly anything."""
    by_measure: dict[str, list[float]] = {}
    for pair in (pair for pair in pairs if pair.old.value):
        size, freedom = error_of_difference(*(f.mean.error_over(abs(pair.old.value)) for f in (pair.old, pair.new)))
        by_measure.setdefault(pair.measure, []).append(
            size * t_quantile(freedom, 1 - false_alarm_rate / len(pairs) / 2)
        )
    shares = [f"{number(100 * statistics.median(own))}% of {measure}" for measure, own in by_measure.items()]
    return f"In a typical variant, a change of under {listing(shares)} would not show." if shares else ""


def _winners(old: Estimates, new: Estimates) -> tuple[bool, list[str]]:
    """Return whether a best variant is overturned, and the sentences on them. A tie may fall either way."""
    both = {name: (was, new.winners[name]) for name, was in old.winners.items() if name in new.winners}
    others = {name: (was, now) for name, (was, now) in both.items() if was.best != now.best}
    if not others:
        bests = {was.best for was, _ in both.values()}
        which = f": {bests.pop()}" if len(bests) == 1 else f" in all {count(len(both), 'comparison')}"
        return False, [f"The best variant is the same{which}."] if both else []
    lines = [
        f"The best {name} was {was.best}, and is {now.best}"
        + ("." if was.is_shown and now.is_shown else ", but the runs do not show both leads, so that may be chance.")
        for name, (was, now) in others.items()
    ]
    if same := len(both) - len(others):
        lines.append(f"The best variant is the same in {count(same, 'other comparison')}.")
    return any(was.is_shown and now.is_shown for was, now in others.values()), lines


def _at_most(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], *([f"and {more:,} more"] if more > 0 else [])]
