"""The ranks as a few bars, however many there are: the culprits, those who wait for them, and the rest."""

from collections.abc import Iterator

import pandas as pd

from trimtab.analysis.imbalance_summary import Causes, Limit, is_of_slow_work
from trimtab.model.result import Result
from trimtab.report.words import count
from trimtab.studies.imbalance.figures._answer import culprits, function_of, name_of_culprits

_MOST_SINGLE_RANKS = 8
_MOST_CALLS = 2
_NOTABLE_WAIT = 0.03
"""A share of the run."""
_MOST = 0.6
_EXPLAINED = ["late_sender_ms", "late_receiver_ms", "late_member_ms", "late_root_ms"]
_NO_WAITS = pd.DataFrame({"rank": "", "waits_for": "", "call": "", "is_inferred": False, "wait_ms": 0.0}, index=[])

Group = tuple[str, pd.Index]


def group_rows(result: Result, causes: Causes) -> Iterator[dict[str, object]]:
    """Yield each part of each bar: the mean time of its ranks, and for the main wait whom it is for and where."""
    as_text = ["rank", "waits_for", "call"]
    waits = result.tables.get("waits", _NO_WAITS)
    waits = waits.assign(**{column: waits[column].astype("str").fillna("") for column in as_text})
    waits = waits.astype({"is_inferred": bool, "wait_ms": float})
    waits = waits.assign(is_for_cause=waits["waits_for"].isin(culprits(causes)))
    times = _times(result, causes, waits)
    least_ms = _NOTABLE_WAIT * result.summary["run_ms"]
    for label, ranks in _groups(times, waits, causes, least_ms):
        words = {"cause": {"name": function_of(causes)}} if is_of_slow_work(causes) else {}
        own = waits[waits["rank"].isin(ranks)]
        if own["wait_ms"].sum() > least_ms * len(ranks):
            words |= _main_wait(own, causes)
        for part, ms in times.loc[ranks].mean().items():
            if ms > 0:
                yield {"bar": label, "ranks": len(ranks), "part": part, "ms": ms, **words.get(str(part), {})}
    if causes["limit"] == Limit.THREADS:
        work_ms = times["work"].mean()
        for part, share in (("work", causes["thread_efficiency"]), ("idle", 1 - causes["thread_efficiency"])):
            yield {"bar": "mean thread", "ranks": len(times), "part": part, "ms": share * work_ms}


def _times(result: Result, causes: Causes, waits: pd.DataFrame) -> pd.DataFrame:
    """Return each rank's time, with a column for each part of a bar."""
    ranks = result.tables["ranks"].astype({"rank": "str"}).set_index("rank")

    def waited(chosen: pd.Series) -> pd.Series:
        return waits[chosen].groupby("rank")["wait_ms"].sum().reindex(ranks.index, fill_value=0.0)

    excess = _excess(result, causes, ranks.index).clip(upper=ranks["work_ms"])
    is_late = ranks.index.isin(culprits(causes)) & (causes["limit"] == Limit.LATE_START)
    for_cause = waited(waits["is_for_cause"] & ~waits["is_inferred"])
    inferred = waited(waits["is_inferred"])
    parts = {
        "late": ranks["start_and_end_ms"] * is_late,
        "work": ranks["work_ms"] - excess,
        "cause": excess,
        "wait_for_cause": for_cause,
        "wait": ranks[_EXPLAINED].sum(axis=1) - for_cause,
        "inferred_wait": inferred,
        "unmatched": ranks["unmatched_ms"] - inferred,
        "transfer": ranks["transfer_ms"],
        "recorder": ranks.get("recorder_ms", 0.0),
        "start_and_end": ranks["start_and_end_ms"] * ~is_late,
    }
    return pd.DataFrame(parts).round(9).clip(lower=0)


def _excess(result: Result, causes: Causes, ranks: pd.Index) -> pd.Series:
    """Return by how much each culprit, or else each rank, exceeds a typical one in the work that is the cause."""
    cause = causes["cause"]
    if cause is None or not is_of_slow_work(causes):
        return pd.Series(0.0, ranks)
    rows = result.tables["causes"].astype({"rank": "str", "kind": "str"})
    rows = rows[(rows["kind"] == cause["kind"]) & rows["rank"].isin(culprits(causes) or ranks)]
    return rows.groupby("rank")["excess_ms"].max().reindex(ranks, fill_value=0.0)


def _groups(times: pd.DataFrame, waits: pd.DataFrame, causes: Causes, least_ms: float) -> list[Group]:
    ranks = times.index
    named = ranks[ranks.isin(culprits(causes))]
    if len(ranks) <= _MOST_SINGLE_RANKS:
        return [(rank, pd.Index([rank])) for rank in _along_the_waits(ranks, named, waits)]
    if len(named):
        groups = [(name_of_culprits(causes), named)]
        direct = waits[waits["is_for_cause"] & ~waits["rank"].isin(named)]
        for_cause = direct.groupby("rank")["wait_ms"].transform("sum")
        in_all = direct["rank"].map(waits.groupby("rank")["wait_ms"].sum()).astype(float)
        groups += _by_call(direct[(for_cause > least_ms) & (for_cause >= in_all / 2)], least_ms)
    elif causes["light_ranks"]:
        groups = [_named(pd.Index(causes["light_ranks"]), "light rank")]
    elif causes["limit"] == Limit.UNEVEN_WORK:
        by_work = (times["work"] + times["cause"]).sort_values(ascending=False, kind="stable").index
        some = len(ranks) // 4
        return [
            (f"{some:,} busiest", by_work[:some]),
            _named(by_work[some:-some], "rank"),
            (f"{some:,} least busy", by_work[-some:]),
        ]
    else:
        groups = _by_call(waits, least_ms)
    rest = ranks.difference([rank for _, members in groups for rank in members], sort=False)
    return [*groups, _named(rest, "other rank" if groups else "rank")] if len(rest) else groups


def _named(ranks: pd.Index, noun: str) -> Group:
    return ranks[0] if len(ranks) == 1 else count(len(ranks), noun), ranks


def _by_call(waits: pd.DataFrame, least_ms: float) -> list[Group]:
    """Group the ranks that wait notably by the call in which they wait longest."""
    totals = waits.groupby(["rank", "call"], as_index=False)[["wait_ms"]].sum()
    notable = totals[totals.groupby("rank")["wait_ms"].transform("sum") > least_ms]
    main = notable.sort_values("wait_ms", ascending=False, kind="stable").drop_duplicates("rank")
    calls = main["call"].value_counts().index[:_MOST_CALLS]
    # The nouns differ, so that two groups of one size keep a bar each.
    return [
        _named(pd.Index(main["rank"][main["call"] == call]), noun)
        for call, noun in zip(calls, ("rank", "more rank"), strict=False)
    ]


def _along_the_waits(ranks: pd.Index, named: pd.Index, waits: pd.DataFrame) -> list[str]:
    """Put each rank below the one that it waits for most, starting from the culprits."""
    longest = waits.sort_values("wait_ms", ascending=False, kind="stable").drop_duplicates("rank")
    awaited = dict(zip(longest["rank"], longest["waits_for"], strict=True))
    order = list(named)
    while following := [rank for rank in ranks if rank not in order and awaited.get(rank) in order]:
        order += following
    return [*order, *(rank for rank in ranks if rank not in order)]


def _main_wait(waits: pd.DataFrame, causes: Causes) -> dict[str, dict[str, str]]:
    """Return the part of the bar with the longest wait, whom that is for, and in which call."""
    part = waits["is_for_cause"].map({True: "wait_for_cause", False: "wait"})
    part = part.mask(waits["is_inferred"], "inferred_wait")
    main = str(waits["wait_ms"].groupby(part).sum().idxmax())
    waits = waits[part == main]
    call = _most(waits, "call") or "several calls"
    if causes["cause"] is None and causes["limit"] != Limit.SERIALISATION:
        whom = ""  # a name would read as an accusation
    elif waits["wait_ms"][waits["is_for_cause"]].sum() > _MOST * waits["wait_ms"].sum():
        whom = name_of_culprits(causes)
    else:
        whom = _most(waits, "waits_for") or "several ranks"
    return {main: {"name": whom, "call": call}}


def _most(waits: pd.DataFrame, column: str) -> str:
    """Return the value that has most of the time, if one does."""
    totals = waits.groupby(column)["wait_ms"].sum()
    return str(totals.idxmax()) if totals.max() > _MOST * totals.sum() else ""
