"""The time between a thread's calls, as rows that each have a function, a CPU time and counts.

Sleeps, I/O and added delays were timed. The rest of a stretch is shared out among functions as its samples are, so
those rows are an estimate, and their order within the stretch means nothing.
"""

from pathlib import PurePath

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints, lane_order
from trimtab.model.calls import ADDED_DELAY, RECORDER_PAUSE
from trimtab.model.trace import COUNTS
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.job import NS_IN_A_MS, RecordedJob, nearest
from trimtab.readers.recording.places import NO_MODULE, Names

OWN_SAMPLES = 8
"""A stretch with fewer is shared out as all the thread's stretches between the same two call sites are."""
LEAST_SHARE = 0.02
OTHER_FUNCTIONS = "other functions"
SHORTEST_SPLIT_NS = 100_000
"""A shorter stretch goes whole to one function. They take turns, each as often as its share."""
LEAST_UNSEEN_SHARE = 0.25
LEAST_UNSEEN_NS = 500_000
"""A thread that blocks for longer, outside the calls that are timed, is seen by no sample. Less may be the host's."""
LEAST_COUNTED = 0.9
"""Counters that ran for less of a thread's CPU time shared the hardware with others, and are not used."""
_GOLDEN_RATIO = 0.6180339887498949


def work_rows(job: RecordedJob, lane: Ints, names: Names) -> pd.DataFrame:
    """Return call (the one that follows), file, start, end and kind. `lane` is each call's resource."""
    stretches = _stretches(job, lane, names)
    timed = _timed(job, stretches, names)
    running = _between(stretches, timed)
    unseen = _unseen_shares(job, stretches, running)[running["stretch"]]
    seen_until = running["end"] - (unseen * (running["end"] - running["start"])).astype(int)
    parts = [
        timed,
        _by_function(running.assign(end=seen_until), *_shares(job, stretches, timed, names)),
        running.assign(start=seen_until, kind=stretches["kind"].array[running["stretch"]])[unseen > 0],
    ]
    kinds = pd.api.types.union_categoricals([_as_kinds(part["kind"]) for part in parts])
    rows = pd.concat([part[["stretch", "start", "end"]] for part in parts], ignore_index=True).assign(kind=kinds)
    rows = rows[rows["end"] > rows["start"]]
    return rows.assign(**{name: stretches[name].to_numpy()[rows["stretch"]] for name in ("call", "file")})


def _as_kinds(kinds: pd.Series) -> pd.Categorical:
    as_categories = kinds.astype("category").array
    return as_categories.rename_categories(as_categories.categories.astype("str"))


def _stretches(job: RecordedJob, lane: Ints, names: Names) -> pd.DataFrame:
    """Return the stretches between calls.

    Each belongs to the thread that makes the next call. `pool` joins those between the same two sites.
    """
    calls = job.calls
    order = lane_order(lane, calls["start"].to_numpy())
    order = order[lane[order] >= 0]
    follows = np.diff(lane[order]) == 0
    before, call = order[:-1][follows], order[1:][follows]
    site = calls["site"].to_numpy()
    sites = names.of_sites().astype({"kind": "category", "module": "category"})
    return pd.DataFrame(
        {
            "call": call,
            "file": calls["file"].to_numpy()[call],
            "start": calls["end"].to_numpy()[before],
            "end": calls["start"].to_numpy()[call],
            "pool": pd.factorize(site[before] * len(sites) + site[call])[0],
            "kind": sites["kind"].array[site[call]],
            "module": sites["module"].array[site[call]],
        }
    )


def _inside(stretches: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Return the events that lie within a stretch of their thread, with that `stretch`."""
    found = nearest(events, "start", stretches.rename(columns={"start": "time"}), ["file"], "backward")
    is_inside = (found >= 0) & (events["end"] <= np.append(stretches["end"], 0)[found])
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


def _between(stretches: pd.DataFrame, timed: pd.DataFrame) -> pd.DataFrame:
    """Return what is left of the stretches without the timed parts."""
    stretch = np.append(np.arange(len(stretches)), timed["stretch"])
    start = np.append(stretches["start"], timed["end"])
    end = np.append(stretches["end"], timed["start"])
    # The ends of one stretch come in order: those before each timed part, and then its own.
    by_start = np.argsort(stretch, kind="stable")
    by_end = np.argsort(np.roll(stretch, len(timed)), kind="stable")
    end = np.roll(end, len(timed))
    return pd.DataFrame({"stretch": stretch[by_start], "start": start[by_start], "end": end[by_end]})


def _unseen_shares(job: RecordedJob, stretches: pd.DataFrame, running: pd.DataFrame) -> Floats:
    """Return the share of each stretch's untimed part for which the thread neither ran nor waited for a CPU."""
    untimed = np.bincount(running["stretch"], running["end"] - running["start"], len(stretches))
    unseen = untimed - _increase(job, stretches, ["cpu", "queued"]).sum(axis=1)
    is_much = unseen > np.maximum(LEAST_UNSEEN_NS, LEAST_UNSEEN_SHARE * untimed)
    return np.divide(unseen, untimed, out=np.zeros(len(unseen)), where=is_much)


def _shares(job: RecordedJob, stretches: pd.DataFrame, timed: pd.DataFrame, names: Names) -> tuple[Ints, pd.DataFrame]:
    """Return each stretch's group, and each group's kinds, with the shares from `low` to `high`."""
    samples = job.of(Record.SAMPLE)
    samples = _inside(stretches, samples.assign(start=samples["time"], end=samples["time"]))
    samples = samples.drop(_inside(timed, samples).index)
    stretch = samples["stretch"].to_numpy()
    kinds = _sampled_kinds(names.of_samples(samples), stretches.iloc[stretch])
    pool = stretches["pool"].to_numpy()
    has_own = np.bincount(stretch, minlength=len(stretches)) >= OWN_SAMPLES
    group = np.where(has_own, len(stretches) + np.arange(len(stretches)), pool)
    unsampled = stretches.drop_duplicates("pool").loc[lambda first: ~first["pool"].isin(pool[stretch])]
    seen = pd.DataFrame(
        {
            "group": np.concatenate([pool[stretch], group[stretch][has_own[stretch]], unsampled["pool"]]),
            "kind": np.concatenate([kinds, kinds[has_own[stretch]], unsampled["kind"].to_numpy(object)]),
        }
    )
    is_rare = seen.groupby(["group", "kind"]).transform("size") < LEAST_SHARE * seen.groupby("group").transform("size")
    seen["kind"] = seen["kind"].where(~is_rare, OTHER_FUNCTIONS)
    shares = seen.groupby(["group", "kind"]).size().reset_index(name="samples")
    by_group = shares.groupby("group")["samples"]
    shares["high"] = by_group.cumsum() / by_group.transform("sum")
    shares["low"] = (by_group.cumsum() - shares["samples"]) / by_group.transform("sum")
    return group, shares.astype({"kind": "category"})


def _sampled_kinds(samples: pd.DataFrame, stretches: pd.DataFrame) -> np.ndarray:
    """Return each sample's kind of work.

    Code with no symbol is named by its library, or by the call site if that is in the same file.
    """
    modules = samples["module"].to_numpy(object)
    is_elsewhere = (modules != stretches["module"].to_numpy(object)) & (modules != NO_MODULE)
    libraries = samples["module"].map({module: PurePath(module).name for module in set(modules)})
    unnamed = np.where(is_elsewhere, libraries, stretches["kind"].to_numpy(object))
    return np.where(samples["function"].notna(), samples["function"].to_numpy(object), unnamed)


def _by_function(running: pd.DataFrame, group_of_stretch: Ints, shares: pd.DataFrame) -> pd.DataFrame:
    group = group_of_stretch[running["stretch"]]
    start = running["start"].to_numpy()
    length = running["end"].to_numpy() - start
    first = np.searchsorted(shares["group"], group)
    is_split = length >= SHORTEST_SPLIT_NS
    counts = np.where(is_split, np.searchsorted(shares["group"], group, side="right") - first, 1)
    turn = pd.Series(group).groupby(group).cumcount().to_numpy() * _GOLDEN_RATIO % 1
    first = np.where(is_split, first, np.searchsorted(shares["group"] + shares["high"], group + turn, side="right"))
    part = np.repeat(np.arange(len(running)), counts)
    share = first[part] + np.arange(len(part)) - (np.cumsum(counts) - counts)[part]
    low = np.where(is_split[part], shares["low"].to_numpy()[share], 0)
    high = np.where(is_split[part], shares["high"].to_numpy()[share], 1)
    return pd.DataFrame(
        {
            "stretch": running["stretch"].to_numpy()[part],
            "start": start[part] + (low * length[part]).astype(int),
            "end": start[part] + (high * length[part]).astype(int),
            "kind": shares["kind"].array[share],
        }
    )


def _increase(job: RecordedJob, rows: pd.DataFrame, fields: list[str]) -> Floats:
    """Return what the readings gain during each row. Between two readings, they are taken to rise evenly."""
    gained = np.zeros((len(rows), len(fields)))
    readings = job.streams[Record.READING]
    file, starts, ends = (rows[name].to_numpy() for name in ("file", "start", "end"))
    order = lane_order(file)
    for own in np.split(order, np.flatnonzero(np.diff(file[order])) + 1) if len(order) else ():
        first, past = np.searchsorted(readings["file"], [file[own[0]], file[own[0]] + 1])
        if past > first:
            time, *values = (readings[name].to_numpy()[first:past] for name in ("time", *fields))
            for column, value in enumerate(values):
                start, end = (
                    np.interp(times[own] - time[0], time - time[0], value - value[0]) for times in (starts, ends)
                )
                gained[own, column] = end - start
    return gained


def readings_of(job: RecordedJob, rows: pd.DataFrame) -> pd.DataFrame:
    """Return cpu_ms and queued_ms for each row, and the counts that every rank has for nearly all of its time."""
    counters = COUNTS[: usable_counters(job.whole)]
    table = pd.DataFrame(
        _increase(job, rows, ["cpu", "queued", *counters]), rows.index, ["cpu_ms", "queued_ms", *counters]
    )
    table[["cpu_ms", "queued_ms"]] /= NS_IN_A_MS
    return table


def offered_counters(job: RecordedJob) -> int:
    return int(job.streams[Record.THREAD]["counters"].to_numpy().min(initial=len(COUNTS)))


def usable_counters(job: RecordedJob) -> int:
    readings = job.streams[Record.READING].groupby("file")[["cpu", "counted"]]
    gained = readings.last() - readings.first()
    return offered_counters(job) if (gained["counted"] >= LEAST_COUNTED * gained["cpu"]).all() else 0
