"""A thread's calls and the time between them, as rows that each have a kind.

Sleeps, I/O and added delays were timed. The rest of a stretch is shared out among functions as its samples are, so
those rows are an estimate, and their order within the stretch means nothing.
"""

from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, code_type, lane_order
from trimtab.model.calls import ADDED_DELAY, RECORDER_PAUSE
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.frames import nearest
from trimtab.readers.recording.job import RecordedJob
from trimtab.readers.recording.places import NO_MODULE, Names
from trimtab.readers.recording.readings import increase
from trimtab.support.grouping import numbered
from trimtab.support.jit import kernel, lean

OWN_SAMPLES = 8
"""A stretch with fewer is shared out as all the thread's stretches between the same two call sites are."""
LEAST_SHARE = 0.02
OTHER_FUNCTIONS = "other functions"
SHORTEST_SPLIT_NS = 100_000
"""A shorter stretch goes whole to one function. Its time draws the lot, and each wins as often as its share."""
LEAST_UNSEEN_SHARE = 0.25
LEAST_UNSEEN_NS = 500_000
"""A thread that blocks for longer, outside the calls that are timed, is seen by no sample. Less may be the host's."""
_MANY_NS = 1 << 30
_GOLDEN_RATIO = 0.6180339887498949


class Rows(NamedTuple):
    """In order of resource and time. Work comes before its `call`."""

    call: Ints
    is_call: Flags
    start: Ints
    end: Ints
    kind: pd.Categorical


def rows_of(job: RecordedJob, lane: Ints, names: Names) -> Rows:
    """Return the calls, and the work between them. `lane` is each call's resource."""
    order = lane_order(lane, job.calls["start"].to_numpy())
    order = order[np.count_nonzero(lane < 0) :]
    follows = np.diff(lane[order], prepend=-1) == 0
    if len(job.streams.left_out):  # a call's own `call` is its number among all of its file's
        follows &= np.diff(job.streams[Record.CALL]["call"].to_numpy(), prepend=0)[order] <= 1
    stretches = _stretches(job, order, follows, names)
    timed = _timed(job, stretches, names)
    group, shares = _shares(job, stretches, timed, names)
    of_each = [job.call_names, *(_as_kinds(table["kind"]) for table in (timed, shares, stretches))]
    kinds = pd.Index(np.concatenate([own.categories for own in of_each]), dtype="str").unique()
    of_call, of_timed, of_share, of_stretch = (
        kinds.get_indexer(own.categories).astype(np.int32).take(own.codes) for own in of_each
    )
    groups = int(shares["group"].to_numpy().max(initial=-1)) + 1
    first_share = np.searchsorted(shares["group"], np.arange(groups + 1))
    first_timed = np.append(0, np.bincount(timed["stretch"].to_numpy(int), minlength=len(stretches)).cumsum())
    may_split = (stretches["end"] - stretches["start"]).to_numpy() >= SHORTEST_SPLIT_NS
    most_in_a_part = 3 + may_split * np.diff(first_share).take(group)
    most_rows = len(order) + int(np.sum((np.diff(first_timed) + 1) * most_in_a_part))
    call, is_call, start, end, kind = _laid_out(
        (order, follows, *_copies(job.calls, np.int64, "start", "end"), of_call),
        (group, _unseen_shares(job, stretches, timed), of_stretch, first_timed),
        (*_copies(timed, np.int64, "start", "end"), of_timed),
        (first_share, *_copies(shares, float, "low", "high"), of_share),
        most_rows,
    )
    is_used = np.bincount(kind, minlength=len(kinds)) > 0
    if len(job.streams.left_out):  # what is left out may be of these kinds
        is_used[np.append(of_share, of_stretch)] = True
    codes = (np.cumsum(is_used) - 1).astype(code_type(len(kinds))).take(kind)
    return Rows(call, is_call, start, end, pd.Categorical.from_codes(codes, kinds[is_used], validate=False))


def _copies(table: pd.DataFrame, dtype: type, *names: str) -> list[np.ndarray]:
    return [table[name].to_numpy(dtype, copy=True) for name in names]


def _as_kinds(kinds: pd.Series) -> pd.Categorical:
    return kinds.astype("category").array


def _stretches(job: RecordedJob, order: Ints, follows: Flags, names: Names) -> pd.DataFrame:
    """Return the stretches between calls.

    Each belongs to the thread that makes the next call. `pool` joins those between the same two sites.
    """
    calls = job.calls
    before, call = order[:-1][follows[1:]], order[follows]
    site = calls["site"].to_numpy()
    sites = names.of_sites().astype({"kind": "category", "module": "category"})
    pair = site[before] * len(sites) + site[call]
    return pd.DataFrame(
        {
            "file": calls["file"].to_numpy()[call],
            "start": calls["end"].to_numpy()[before],
            "end": calls["start"].to_numpy()[call],
            "sites": pair,
            "pool": numbered(pair)[0],
            "kind": sites["kind"].array[site[call]],
            "module": sites["module"].array[site[call]],
        },
        copy=False,
    )


def _inside(stretches: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Return the events that lie within a stretch of their thread, with that `stretch`."""
    if events.empty or stretches.empty:
        return events.head(0).assign(stretch=0)
    found = nearest(events, "start", stretches.rename(columns={"start": "time"}), ["file"], "backward")
    is_inside = (found >= 0) & (events["end"] <= stretches["end"].to_numpy()[found])
    return events.assign(stretch=found)[is_inside]


def _timed(job: RecordedJob, stretches: pd.DataFrame, names: Names) -> pd.DataFrame:
    blocked = _inside(stretches, job.of(Record.BLOCKED)).reset_index(drop=True)
    site_kinds = pd.Series(stretches["kind"].array[blocked["stretch"].to_numpy()], dtype="str")
    parts = [
        blocked.assign(kind=names.of_blocked(blocked).fillna(site_kinds)),
        _inside(stretches, job.of(Record.DELAY)).assign(kind=ADDED_DELAY),
        _inside(stretches, job.of(Record.PAUSE)).assign(kind=RECORDER_PAUSE),
    ]
    timed = pd.concat([part[["stretch", "file", "start", "end", "kind"]] for part in parts])
    timed = timed.sort_values(["stretch", "start"], ignore_index=True)
    # A signal handler may block inside another sleep.
    free_since = timed.groupby("stretch")["end"].cummax().groupby(timed["stretch"]).shift(fill_value=0)
    return timed[(timed["start"] >= free_since) & (timed["end"] > timed["start"])]


def _unseen_shares(job: RecordedJob, stretches: pd.DataFrame, timed: pd.DataFrame) -> Floats:
    """Return the share of each stretch's untimed part for which the thread neither ran nor waited for a CPU."""
    file, start, end = (stretches[name].to_numpy() for name in ("file", "start", "end"))
    timed_ns = np.bincount(timed["stretch"].to_numpy(int), (timed["end"] - timed["start"]).to_numpy(float), len(start))
    untimed = end - start - timed_ns
    long = np.flatnonzero(untimed > LEAST_UNSEEN_NS)
    unseen = untimed[long] - np.add(*increase(job, file[long], start[long], end[long], ["cpu", "queued"]))
    is_much = unseen > np.maximum(LEAST_UNSEEN_NS, LEAST_UNSEEN_SHARE * untimed[long])
    shares = np.zeros(len(start))
    shares[long[is_much]] = (unseen / untimed[long])[is_much]
    return shares


def _shares(job: RecordedJob, stretches: pd.DataFrame, timed: pd.DataFrame, names: Names) -> tuple[Ints, pd.DataFrame]:
    """Return each stretch's group, and each group's kinds, with the shares from `low` to `high`."""
    samples = job.of(Record.SAMPLE)
    samples = _inside(stretches, samples.assign(start=samples["time"], end=samples["time"]))
    samples = samples.drop(_inside(timed, samples).index)
    pool = stretches["pool"].to_numpy()
    pools = int(pool.max(initial=-1)) + 1
    first_of_pool = np.searchsorted(np.maximum.accumulate(pool), np.arange(pools))  # they are numbered as they come
    has_own = np.bincount(samples["stretch"], minlength=len(stretches)) >= OWN_SAMPLES
    group = pool.copy()
    group[has_own] = pools + np.arange(np.count_nonzero(has_own))
    pooled = _pooled(job, samples, stretches, first_of_pool)
    own = samples[has_own[samples["stretch"]]].assign(count=1)
    samples = pd.concat([pooled.assign(group=pool[pooled["stretch"]]), own.assign(group=group[own["stretch"]])])
    kinds = _sampled_kinds(names.of_samples(samples), stretches.iloc[samples["stretch"]])
    unsampled = stretches.iloc[np.delete(first_of_pool, pool[pooled["stretch"]])]
    seen = pd.DataFrame(
        {
            "group": np.append(samples["group"], unsampled["pool"]),
            "kind": np.append(kinds, unsampled["kind"].to_numpy(object)),
            "samples": np.append(samples["count"], np.ones(len(unsampled), int)),
        }
    )
    seen = seen.groupby(["group", "kind"], as_index=False).sum()
    is_rare = seen["samples"] < LEAST_SHARE * seen.groupby("group")["samples"].transform("sum")
    seen["kind"] = seen["kind"].where(~is_rare, OTHER_FUNCTIONS)
    shares = seen.groupby(["group", "kind"], as_index=False).sum()
    by_group = shares.groupby("group")["samples"]
    shares["high"] = by_group.cumsum() / by_group.transform("sum")
    shares["low"] = (by_group.cumsum() - shares["samples"]) / by_group.transform("sum")
    return group, shares.astype({"kind": "category"})


def _pooled(job: RecordedJob, samples: pd.DataFrame, stretches: pd.DataFrame, first_of_pool: Ints) -> pd.DataFrame:
    """Return the whole run's samples, each with a `count` and a stretch of its pool. An excerpt's come counted."""
    counted = job.streams.pooled
    first_site = np.searchsorted(job.sites["file"], counted["file"])
    sites = (first_site + counted["site_before"]) * len(job.sites) + first_site + counted["site"]
    pool = pd.Index(stretches["sites"].take(first_of_pool)).get_indexer(sites)
    others = samples[~samples["file"].isin(counted["file"].unique())].assign(count=1)
    return pd.concat([others, counted[pool >= 0].assign(stretch=first_of_pool[pool[pool >= 0]])], join="inner")


def _sampled_kinds(samples: pd.DataFrame, stretches: pd.DataFrame) -> np.ndarray:
    """Return each sample's kind of work.

    Code with no symbol is named by its library, or by the call site if that is in the same file.
    """
    modules = samples["module"].to_numpy(object)
    is_elsewhere = (modules != stretches["module"].to_numpy(object)) & (modules != NO_MODULE)
    libraries = samples["module"].map({module: PurePath(module).name for module in set(modules)})
    unnamed = np.where(is_elsewhere, libraries, stretches["kind"].to_numpy(object))
    return np.where(samples["function"].notna(), samples["function"].to_numpy(object), unnamed)


@kernel
def _laid_out(
    calls: tuple[Ints, Flags, Ints, Ints, Ints],
    stretches: tuple[Ints, Floats, Ints, Ints],
    timed: tuple[Ints, Ints, Ints],
    shares: tuple[Ints, Floats, Floats, Ints],
    most_rows: int,
) -> tuple[Ints, Flags, Ints, Ints, Ints]:
    """Return the columns of `Rows`. In a stretch, timed parts alternate with those in which the thread was running."""
    order, follows, call_start, call_end, call_kind = calls
    group_of, unseen, stretch_kind, first_timed = stretches
    timed_start, timed_end, timed_kind = timed
    first_share, low, high, share_kind = shares
    its_call = np.empty(most_rows, np.int32)
    is_call = np.zeros(most_rows, np.bool_)
    rows = (np.empty(most_rows, np.int64), np.empty(most_rows, np.int64), np.empty(most_rows, np.int32))
    made = 0
    stretch = -1
    for at in range(len(order)):
        call = order[at]
        first_row = made
        if follows[at]:
            stretch += 1
            group = group_of[stretch]
            now = call_end[order[at - 1]]
            for part in range(first_timed[stretch], first_timed[stretch + 1] + 1):
                is_last = part == first_timed[stretch + 1]
                until = call_start[call] if is_last else timed_start[part]
                seen = until - now - int(unseen[stretch] * (until - now))
                share = first_share[group]
                if seen >= SHORTEST_SPLIT_NS:
                    for own in range(share, first_share[group + 1]):
                        made = _add(
                            rows, made, now + int(low[own] * seen), now + int(high[own] * seen), share_kind[own]
                        )
                else:
                    turn = now % _MANY_NS * _GOLDEN_RATIO
                    while high[share] <= turn - int(turn):
                        share += 1
                    made = _add(rows, made, now, now + seen, share_kind[share])
                made = _add(rows, made, now + seen, until, stretch_kind[stretch])
                if not is_last:
                    now = timed_end[part]
                    made = _add(rows, made, until, now, timed_kind[part])
        is_call[made] = True
        made = _add(rows, made, call_start[call], call_end[call], call_kind[call])
        for row in range(first_row, made):
            its_call[row] = call
    return its_call[:made], is_call[:made], rows[0][:made], rows[1][:made], rows[2][:made]


@lean
def _add(rows: tuple[Ints, Ints, Ints], made: int, start: int, end: int, kind: int) -> int:
    if end <= start:
        return made
    rows[0][made] = start
    rows[1][made] = end
    rows[2][made] = kind
    return made + 1
