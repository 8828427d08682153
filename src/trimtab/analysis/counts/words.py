"""The words that the findings on CPI share."""

import re
from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.stats.estimates import (
    Estimate,
)
from trimtab.model.counts import TURBO, UNPINNED

CPI_NAMES = {"cpi": "cycles CPI", "ref_cpi": "ref-cycles CPI"}
"""By column."""
ANTAGONIST = "antagonist (a competing program)"
BY_CHANCE = ", which chance can give among so many comparisons"
_MEANINGS = {
    r"(?<!-)\b[Cc]ycles CPI\b": "core cycles per instruction",
    r"\b[Rr]ef-cycles CPI\b": "fixed-rate reference cycles per instruction",
    r"\bThe slope(?= is)": "0 if cycles CPI ignores the clock, 1 if it rises in step",
    r"\bThe stall share\b": "the share of time that a faster clock cannot shorten",
}
_FINE_BELOW = 0.1


def with_terms_explained(findings: Sequence[str]) -> list[str]:
    """Each term gets its meaning where it first stands. Which finding that is depends on the data."""
    explained = list(findings)
    for term, meaning in _MEANINGS.items():
        for position, finding in enumerate(explained):
            if found := re.search(term, finding):
                explained[position] = f"{finding[: found.end()]} ({meaning}){finding[found.end() :]}"
                break
    return explained


def percent(ratio: float) -> str:
    """1.22 is +22%, and 1.012 is +1.2%."""
    change = ratio - 1
    return f"{change:+z.1%}" if abs(change) < _FINE_BELOW else f"{change:+z,.0%}"


def interval(ratio: Estimate) -> str:
    return f"95% interval {percent(ratio.low)} to {percent(ratio.high)}"


def by_chance(ratio: Estimate) -> str:
    """Why an interval that leaves out 1 shows no effect."""
    return "" if ratio.low <= 1 <= ratio.high else BY_CHANCE


def level_in_words(clock_level: str) -> str:
    return clock_level if clock_level in (TURBO, UNPINNED) else f"{clock_level} GHz"


def with_basis(text: str, basis: str) -> str:
    """Whatever was not counted says so."""
    return text if basis == "counted" else f"{text} ({basis})"


def tally(reasons: pd.Series) -> str:
    """Such as "throttled (2); timed out (1)", with the commonest first."""
    plain = reasons.replace("multiplexed", "multiplexed, or counted only part of the time")
    return "; ".join(f"{reason} ({times:,})" for reason, times in plain.value_counts().items())
