"""An experiment's means and ratios as text. An interval that tells nothing is put in words."""

from collections.abc import Callable

from trimtab.analysis.stats.estimates import Estimate
from trimtab.analysis.stats.words import TOO_WIDE, cell, is_too_wide, with_interval
from trimtab.report.words import number
from trimtab.studies.experiments.quantities import unit_of

Test = Callable[[Estimate], bool]


def reaches_zero(mean: Estimate) -> bool:
    """For a quantity that is never negative, such an interval does not even give its order of magnitude."""
    return mean.low <= 0 < mean.value


def with_unit(value: float, name: str) -> str:
    return f"{number(value)} {unit_of(name)}".rstrip()


def mean_in_words(mean: Estimate, name: str, has_a_sign: bool) -> str:
    if not has_a_sign and reaches_zero(mean):
        return f"{with_unit(mean.value, name)} ({TOO_WIDE})"
    value, _, interval = with_interval(mean).partition(" ")
    return " ".join(filter(None, [value, unit_of(name), interval]))


def ratio_in_words(ratio: Estimate) -> str:
    return f"{number(ratio.value)} ({TOO_WIDE})" if is_too_wide(ratio) else with_interval(ratio)


def in_a_cell(estimate: Estimate, is_hopeless: Test | None) -> str:
    return f"{number(estimate.value)} (too few runs)" if is_hopeless and is_hopeless(estimate) else cell(estimate)
