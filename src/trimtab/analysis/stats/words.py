"""Estimates as a reader wants them."""

from trimtab.analysis.stats.estimates import Estimate
from trimtab.report.words import number

INTERVALS = "Figures are geometric means over the repeats, with 95% intervals in brackets."
TOO_WIDE = "too few runs for a useful interval"
_MOST_DIGITS = 6
_WIDEST_RATIO = 10


def is_too_wide(ratio: Estimate) -> bool:
    """Tell whether a ratio's interval leaves even its order of magnitude open."""
    return ratio.high > _WIDEST_RATIO * ratio.low


def _texts(estimate: Estimate) -> list[str]:
    """Write the value and its interval's ends, with enough digits to tell those apart."""
    values = (estimate.value, estimate.low, estimate.high)
    texts = [number(value) for value in values]
    for digits in range(4, _MOST_DIGITS + 1):
        if estimate.low < estimate.high and texts[1] == texts[2]:
            texts = [f"{value:#,.{digits}g}".removesuffix(".") for value in values]
    return texts


def with_interval(estimate: Estimate) -> str:
    value, low, high = _texts(estimate)
    return f"{value} (95% interval {low} to {high})" if estimate.has_interval else value


def cell(estimate: Estimate) -> str:
    value, low, high = _texts(estimate)
    return f"{value} ({low} to {high})" if estimate.low < estimate.high else value
