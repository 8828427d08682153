"""What the first finding says, in the forms that figures need: whom it names, a title, and its predictions."""

from typing import NamedTuple

import pandas as pd

from trimtab.analysis.imbalance_summary import Causes, Limit, causes_of
from trimtab.model.result import Result
from trimtab.report.words import count, listing, shortened
from trimtab.studies.imbalance.causes.headline import JUST_WORK, transfer_costs_more
from trimtab.studies.imbalance.causes.verdict.why import Why
from trimtab.studies.imbalance.figures._lanes import kind_labels

_NAME_LETTERS = 30
_LISTED_LETTERS = 14
_FIXES = {Limit.THREADS: "If threads share", Limit.LATE_START: "If on time"}


class Prediction(NamedTuple):
    """The length of the run after a fix."""

    fix: str
    ms: float
    low_ms: float
    high_ms: float


def culprits_in(result: Result) -> list[str]:
    causes = causes_of(result)
    return culprits(causes) if causes else []


def culprits(causes: Causes) -> list[str]:
    cause = causes["cause"]
    if cause is None:
        return []
    if cause["rank"]:
        return [cause["rank"]]
    # One steady rank that causes the lesser part of the delay is not named.
    return causes["slow_ranks"] if len(causes["slow_ranks"]) > 1 else []


def name_of_culprits(causes: Causes) -> str:
    cause = causes["cause"]
    named = culprits(causes)
    if cause and cause["node"]:
        return f"node {cause['node']}"
    if cause and causes["limit"] == Limit.STAGE:
        return f"stage {cause['stage']}"
    if len(named) < 2 or (len(named) < 4 and len(listing(named)) <= _LISTED_LETTERS):
        return listing(named)
    return count(len(named), "late rank" if causes["limit"] == Limit.LATE_START else "slow rank")


def function_of(causes: Causes) -> str:
    """Return the kind of work that is the cause, unless that says no more than "work" does."""
    cause = causes["cause"]
    return "" if cause is None or cause["kind"] in JUST_WORK else cause["kind"]


def title(causes: Causes) -> str:
    who = shortened(name_of_culprits(causes), _NAME_LETTERS)
    kind = function_of(causes)
    where = f", in {kind_labels([kind], _NAME_LETTERS)[kind]}" if kind else ""
    if light := causes["light_ranks"]:
        few = f"{shortened(light[0], _NAME_LETTERS)} has" if len(light) == 1 else f"{len(light):,} ranks have"
        where = f": {few} less"
    named = len(culprits(causes))
    return {
        Limit.RANK: f"{who} holds up the run{where}",
        Limit.NODE: f"N{who[1:]} holds up the run{where}",
        Limit.STAGE: f"S{who[1:]} holds up the pipeline{where}",
        Limit.HOST: "The GPUs wait for their hosts",
        Limit.BUBBLE: "The pipeline's bubble holds up the run",
        Limit.UNEVEN_WORK: f"{who} hold up the run{where}" if who else f"Uneven work holds up the run{where}",
        Limit.LATE_START: f"{who} starts late" if named == 1 else f"{named:,} ranks start late",
        Limit.THREADS: f"Threads {f'of {who} ' if who else ''}idle while another works{where}",
        Limit.SERIALISATION: "The ranks wait for each other in turn",
        Limit.TRANSFER: "The transfer of data holds up the run",
        Limit.NONE: "No rank holds up the run",
        Limit.UNKNOWN: "The trace cannot tell what holds up the run",
    }[Limit(causes["limit"])]


def predictions(causes: Causes, run_ms: float) -> list[Prediction]:
    """Return those that the first finding quotes."""
    limit = Limit(causes["limit"])
    cause = causes["cause"]
    ideal = Prediction("Instant network", *[causes["ideal_ms"]] * 3)
    if cause is None:
        return [ideal] if limit in (Limit.SERIALISATION, Limit.TRANSFER) else []
    if pd.isna(cause["gain_ms"]):
        return []
    ends = (run_ms - pd.Series([cause["gain_ms"], cause["gain_high_ms"], cause["gain_low_ms"]], dtype=float)).tolist()
    cut = Prediction(_FIXES.get(limit, "If sped up"), *ends)
    even = Prediction("If shared out", causes["even_ms"], causes["even_low_ms"], causes["even_high_ms"])
    if limit in _FIXES or pd.isna(even.ms) or causes["stall_ms"] is not None:
        quoted = [cut]
    elif cause["why"] == Why.MORE_WORK or not culprits(causes):
        quoted = [even]
    else:
        quoted = [cut] if cause["why"] else [cut, even]
    return [*quoted, ideal] if transfer_costs_more(causes, run_ms) else quoted
