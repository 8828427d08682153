"""The words that the findings on CPI share."""

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate
from trimtab.model.counts import TURBO, UNPINNED

CPI_NAMES = {"cpi": "cycles CPI", "ref_cpi": "ref-cycles CPI"}
"""By column."""
ANTAGONIST = "antagonist (a competing program)"
BY_CHANCE = ", which chance can give among so many comparisons"
_MEANINGS = {
    "cycles cpi": "core cycles per instruction",
    "ref-cycles cpi": "fixed-rate reference cycles per instruction",
    "the slope": "0 if cycles CPI ignores the clock, 1 if it rises in step",
    "the stall share": "the share of time that a faster clock cannot shorten",
}
_FINE_BELOW = 0.1


class Glossary:
    """Explains each term once. Findings ask for their terms in the order in which they will be read."""

    def __init__(self) -> None:
        self._unexplained = dict(_MEANINGS)

    def term(self, words: str) -> str:
        """Return the words, followed by their meaning if they are a term that is not yet explained."""
        meaning = self._unexplained.pop(words.lower(), None)
        return f"{words} ({meaning})" if meaning else words

    def cpi(self, name: str) -> str:
        """Return the term for `cycles` or `ref-cycles`."""
        return self.term(f"{name} CPI")


def percent(ratio: float) -> str:
    """Write a ratio as a change: 1.22 is +22%, and 1.012 is +1.2%."""
    change = ratio - 1
    return f"{change:+z.1%}" if abs(change) < _FINE_BELOW else f"{change:+z,.0%}"


def interval(ratio: Estimate) -> str:
    return f"95% interval {percent(ratio.low)} to {percent(ratio.high)}"


def by_chance(ratio: Estimate) -> str:
    """Say why an interval that leaves out 1 shows no effect."""
    return "" if ratio.low <= 1 <= ratio.high else BY_CHANCE


def level_in_words(clock_level: str) -> str:
    return clock_level if clock_level in (TURBO, UNPINNED) else f"{clock_level} GHz"


def with_basis(text: str, basis: str) -> str:
    """Add the basis to a figure that was not counted."""
    return text if basis == "counted" else f"{text} ({basis})"


def tally(reasons: pd.Series) -> str:
    """Count the reasons, with the commonest first: "throttled (2); timed out (1)"."""
    plain = reasons.replace("multiplexed", "multiplexed, or counted only part of the time")
    return "; ".join(f"{reason} ({times:,})" for reason, times in plain.value_counts().items())
