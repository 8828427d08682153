"""The frequency of least energy, and what it costs in time."""

from collections.abc import Mapping

import pandas as pd

from trimtab.analysis.counts.words import level_in_words
from trimtab.model.counts import UNPINNED
from trimtab.report.words import count, listing, number
from trimtab.studies.cpi.verdict.findings import MOST_NAMED


def energy_findings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Tell of each group's energy. `tables` have the column `group`."""
    if "energy" not in tables:
        return []
    runs = tables["runs"]
    verified = set(runs["group"][runs["verified"]])
    groups = list(tables["energy"].groupby("group", sort=False))
    sentences = [_of_group(str(name), levels, name in verified) for name, levels in groups[:MOST_NAMED]]
    if len(groups) > MOST_NAMED:
        sentences.append(f"energy.csv has the energy of {count(len(groups) - MOST_NAMED, 'more group')}.")
    return sentences


def _of_group(name: str, levels: pd.DataFrame, is_verified: bool) -> str:
    held = levels[levels["clock_level"] != UNPINNED]
    if len(held) < 2:
        only = levels.iloc[0]
        return (
            f"{name} uses {_joules(only)} a run ({count(only['runs'], 'run')}). "
            "To find the frequency of least energy, measure at several."
        )
    if held["runs"].min() < 2:
        least = held.loc[held["energy_j"].idxmin()]
        return (
            f"Repeat the runs of {name} to find its frequency of least energy. It used least at {_level_name(least)}, "
            f"{_joules(least)}, but a level with one run shows nothing of the noise."
        )
    caveat = "" if is_verified else " No counters verified these frequencies."
    return _least_energy(name, held) + _least_energy_delay(held) + caveat


def _least_energy(name: str, levels: pd.DataFrame) -> str:
    least = levels.loc[levels["energy_j"].idxmin()]
    highest = levels.iloc[-1]
    candidates = _levels_that_may_be_least(levels, "energy")
    if len(candidates) == 1:
        lead = f"{name} uses the least energy at {_level_name(least)}: {_joules(least)} a run."
    else:
        lead = (
            f"The runs cannot tell at which of {listing(candidates, len(candidates))} {name} uses the least energy. "
            f"The lowest mean is at {_level_name(least)}: {_joules(least)} a run."
        )
    if least["clock_level"] == highest["clock_level"]:
        return f"{lead} That is the highest level, so no lower clock is shown to save energy."
    cost = f" Against {_level_name(highest)}, {_change_in_words(least, 'energy')}"
    return f"{lead}{cost}." if pd.isna(least["time_ratio"]) else f"{lead}{cost}, and {_change_in_words(least, 'time')}."


def _least_energy_delay(levels: pd.DataFrame) -> str:
    if levels["energy_delay_margin_js"].isna().any():
        return ""
    lead = " Energy x delay (joules times seconds) is least at"
    candidates = _levels_that_may_be_least(levels, "energy_delay")
    if len(candidates) > 1:
        return f"{lead} one of {listing(candidates, len(candidates))}; the runs cannot tell which."
    least = levels.loc[levels["energy_delay_js"].idxmin()]
    sentence = f"{lead} {_level_name(least)}"
    is_told_already = least["energy_j"] == levels["energy_j"].min()
    if is_told_already or least["clock_level"] == levels["clock_level"].iloc[-1]:
        return f"{sentence}."
    return f"{sentence}, where {_change_in_words(least, 'energy')} and {_change_in_words(least, 'time')}."


def _levels_that_may_be_least(levels: pd.DataFrame, quantity: str) -> list[str]:
    return [_level_name(row) for _, row in levels[levels[f"may_be_least_{quantity}"]].iterrows()]


def _change_in_words(level: pd.Series, quantity: str) -> str:
    change, low, high = (level[f"{quantity}_ratio{end}"] - 1 for end in ("", "_low", "_high"))
    interval = f"(95% interval {low:+.1%} to {high:+.1%})"
    if not (low > 0 or high < 0):
        return f"no change in {quantity} is shown {interval}"
    return f"the {quantity} {'rises' if change > 0 else 'falls'} by {abs(change):.1%} {interval}"


def _level_name(level: pd.Series) -> str:
    return level_in_words(level["clock_level"])


def _joules(level: pd.Series) -> str:
    margin = "" if pd.isna(level["energy_margin_j"]) else f" ± {number(level['energy_margin_j'])}"
    return f"{number(level['energy_j'])}{margin} J"
