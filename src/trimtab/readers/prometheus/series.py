"""Cycles and instructions from Prometheus exports: Koordinator's gauges, cumulative counters, and rates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.series import COUNT_COLUMNS, CountSeries, Mark
from trimtab.readers.prometheus.file import Points, read_export, selector
from trimtab.readers.prometheus.scaling import counter_intervals, rate_intervals
from trimtab.readers.prometheus.shape import are_counters

_EVENT_LABELS = ("cpi_field", "event")
_EVENTS = {
    # Ref-cycles come first, since their names hold those of cycles.
    "ref_cycles": r"ref_(cpu_?)?cycles|(unhalted_)?reference_cycles|cpu_clk_unhalted_ref_tsc(_p)?",
    "cycles": (
        r"(cpu_?)?cycles|unhalted_core_cycles|cpu_clk(_thread)?_unhalted(_(thread|core)(_p)?|$)"
        r"|cycles_not_in_halt|ls_not_halted_cyc"
    ),
    "instructions": r"instructions?(_retired)?|inst_retired(_any(_p)?)?|retired_instructions|ex_ret_instr",
}
_SPELLING = re.compile(r"(\w+::)?(?i:perf_count_hw_)?(?P<event>.*?)(?P<levels>(:[ukhGH]+(=[01])?){0,5})", re.DOTALL)
"""libpfm, which cAdvisor uses, may put a PMU before an event's name, and privilege levels after it."""
_OTHER_EVENTS = re.compile(r"branch|stalled|bus_cycles")
_SCALING_RATIO = "container_perf_events_scaling_ratio"
_NAMING_LABELS = (
    ("pod_namespace", "pod_name", "container_name"),  # Koordinator
    ("namespace", "pod", "container"),  # the kubelet
    ("name",),  # cAdvisor on its own
    ("id",),
)
_GAP_STEPS = 1.5
_STALE_SPACINGS = 3
"""A value that stands this many times longer than usual has stopped being renewed."""

Identity = frozenset[tuple[str, str]]


@dataclass
class _SeriesGroup:
    """The series of one container on one CPU, or the like, by quantity. Several files may each hold a part."""

    is_cumulative: bool
    parts: dict[str, list[Points]] = field(default_factory=lambda: defaultdict(list))


Scopes = dict[Identity, dict[str, _SeriesGroup]]
"""Each scope's sources, by CPU."""


def read_prometheus(paths: Sequence[Path]) -> tuple[list[CountSeries], list[str]]:
    """Return a series for each scope, and notes."""
    scopes: Scopes = {}
    notes = [note for path in paths for note in _add_file(path, scopes)]
    _require_a_cpi(paths, scopes)
    end_s = max(part.time_s.max() for part in _all_parts(scopes))
    step_s = _query_step_s(_all_parts(scopes))
    series = []
    repeats = 0
    for identity, name in _scope_names(list(scopes)).items():
        sources = scopes.pop(identity).values()
        on_the_grid = _summed([_intervals(source, step_s) for source in sources])
        rows = _without_repeated_samples(on_the_grid, is_cumulative=any(source.is_cumulative for source in sources))
        repeats += len(on_the_grid) - len(rows)
        if len(rows):
            series.append(CountSeries(name, rows, end_s))
        else:
            notes.append(f"{name} has no two points between which anything was counted, and so no CPI.")
    if not series:
        raise InputError(f"{paths[0]}: no counter here ever moves; export a longer range, or one with work in it")
    if repeats:
        notes.append(
            f"{repeats:,} points only repeat the one before, as when the query's step is shorter than the exporter's "
            "period. Each value was used once."
        )
    return series, notes


def _add_file(path: Path, scopes: Scopes) -> list[str]:
    exported, notes = read_export(path)
    named = [(_quantity(points.labels, path), points) for points in exported]
    wanted = [(quantity, points) for quantity, points in named if quantity and len(points.time_s)]
    if len(wanted) < len(named):
        example = next(points for quantity, points in named if not quantity or not len(points.time_s))
        notes.append(
            f"{path.name}: {len(named) - len(wanted):,} series hold no cycles, ref-cycles or instructions, and were "
            f"left out, such as {selector(example.labels)}."
        )
    unstated = [points for quantity, points in wanted if quantity in _EVENTS and _stated_kind(points.labels) is None]
    they_add_up = are_counters(unstated)
    if unstated:
        kind = "cumulative counters" if they_add_up else "rates"
        notes.append(f"{path.name}: the series do not say what kind they are, and were read as {kind} by their shape.")
    for quantity, points in sorted(wanted, key=lambda pair: pair[0] not in _EVENTS):
        if (points.values < 0).any():
            raise InputError(f"{path}: {selector(points.labels)} has a negative value, which no count can be")
        stated = _stated_kind(points.labels)
        _add_series(quantity, points, they_add_up if stated is None else stated, scopes, path)
    return notes


def _add_series(quantity: str, points: Points, is_cumulative: bool, scopes: Scopes, path: Path) -> None:
    labels = {name: value for name, value in points.labels.items() if name not in ("__name__", *_EVENT_LABELS)}
    if levels := _event_and_levels(points.labels)[1]:
        labels["levels"] = levels
    # cAdvisor counts a container on each CPU apart. A node's CPUs stay scopes of their own.
    cpu = labels.pop("cpu", "") if _container(labels) else ""
    source = scopes.setdefault(frozenset(labels.items()), {}).setdefault(cpu, _SeriesGroup(is_cumulative))
    if quantity in _EVENTS:
        if source.parts.keys() & _EVENTS.keys() and source.is_cumulative != is_cumulative:
            raise InputError(f"{path}: {selector(points.labels)} mixes a rate with a counter; query all events alike")
        source.is_cumulative = is_cumulative
    source.parts[quantity].append(points)


def _quantity(labels: dict[str, str], path: Path) -> str:
    """Name a series' quantity by its event label, its metric or, failing both, its file. Empty if unknown."""
    event, _ = _event_and_levels(labels)
    if not event:
        words = _lower_with_underscores(labels.get("__name__", path.name))
        if _OTHER_EVENTS.search(words):
            return ""
        return next((name for name, pattern in _EVENTS.items() if re.search(rf"(^|_)({pattern})(_|$)", words)), "")
    quantity = next(
        (name for name, pattern in _EVENTS.items() if re.fullmatch(pattern, _lower_with_underscores(event))), ""
    )
    return f"{quantity}_share" if quantity and labels.get("__name__") == _SCALING_RATIO else quantity


def _event_and_levels(labels: dict[str, str]) -> tuple[str, str]:
    spelt = _SPELLING.fullmatch(next((labels[name] for name in _EVENT_LABELS if name in labels), ""))
    assert spelt
    return spelt["event"], spelt["levels"]


def _lower_with_underscores(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower())


def _stated_kind(labels: dict[str, str]) -> bool | None:
    """Return whether the series is a cumulative counter, or None if its labels do not tell."""
    if "cpi_field" in labels:
        return False
    if labels.get("__name__", "").endswith("_total"):
        return True
    return None


def _require_a_cpi(paths: Sequence[Path], scopes: Scopes) -> None:
    held = [{name for source in scope.values() for name in source.parts} & _EVENTS.keys() for scope in scopes.values()]
    if any("instructions" in events and len(events) > 1 for events in held):
        return
    found = set().union(*held)
    if not found:
        cause = (
            "no series is of cycles or instructions. Keep the label cpi_field or event in the query, "
            "or name each file after its event, as in cycles.json"
        )
    elif "instructions" in found and len(found) > 1:
        cause = "no series of cycles has the same labels as one of instructions; query both alike"
    else:
        missing = "cycles" if "instructions" in found else "instructions"
        cause = f"there are no {missing}, which a CPI needs; name that query's file too"
    raise InputError(f"{', '.join(map(str, paths))}: {cause}")


def _all_parts(scopes: Scopes) -> Iterator[Points]:
    for scope in scopes.values():
        for source in scope.values():
            for parts in source.parts.values():
                yield from parts


def _query_step_s(parts: Iterable[Points]) -> float:
    """Return the query's step: the time between two points with none missing."""
    steps = [np.median(np.diff(np.sort(part.time_s))) for part in parts if len(part.time_s) > 1]
    return float(np.median(steps)) if steps else 0.0


def _intervals(source: _SeriesGroup, step_s: float) -> pd.DataFrame:
    """Return, by time, the counts since the point before, running_pct, start_s and mark."""
    points = pd.DataFrame(
        {quantity: _concatenate_points(parts) for quantity, parts in source.parts.items()}
    ).sort_index()
    events = [name for name in COUNT_COLUMNS if name in points]
    counts = points[events].dropna(how="all")
    time_s = counts.index.to_numpy(float)
    before_s = np.append(time_s[:1] - step_s, time_s[:-1])
    after_a_gap = time_s - before_s > _GAP_STEPS * step_s
    ratios = points.reindex(index=counts.index, columns=[f"{name}_share" for name in events]).set_axis(events, axis=1)
    # The events of a group share one ratio, so an export may hold only one of them.
    ratios = ratios.mask(ratios.isna(), ratios.min(axis=1), axis=0)
    if source.is_cumulative and events:
        rows = counter_intervals(counts, ratios)
        is_gap = after_a_gap
    else:
        rows = rate_intervals(counts, ratios)
        is_gap = np.zeros(len(rows), bool)
        before_s = np.where(after_a_gap, time_s - step_s, before_s)
    is_gap |= rows[events].isna().any(axis=1).to_numpy()
    rows.loc[is_gap & (rows["mark"] != Mark.COUNTER_RESET), "mark"] = Mark.GAP
    rows = rows.reindex(columns=[*COUNT_COLUMNS, "running_pct", "mark"]).assign(start_s=before_s)
    return rows.iloc[1:] if source.is_cumulative else rows


def _concatenate_points(parts: Sequence[Points]) -> pd.Series:
    joined = pd.concat([pd.Series(part.values, part.time_s) for part in parts])
    return joined[~joined.index.duplicated()]


def _summed(cpus: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Add up the CPUs of one scope. An interval that is marked on one of them has no counts."""
    rows = cpus[0]
    if len(cpus) > 1:
        by_time = pd.concat(cpus).groupby(level=0)
        others = by_time.agg({"running_pct": "min", "start_s": "max", "mark": "max"})
        rows = by_time[COUNT_COLUMNS].sum(min_count=1).join(others)
    rows.loc[rows["mark"] != Mark.NONE, COUNT_COLUMNS] = np.nan
    return rows.assign(time_s=rows.index.to_numpy(float), cpu_s=np.nan).reset_index(drop=True)


def _without_repeated_samples(rows: pd.DataFrame, is_cumulative: bool) -> pd.DataFrame:
    """Drop the points at which Prometheus only repeats its last value, so that one slow sample counts once."""
    counts = rows[COUNT_COLUMNS].fillna(0).to_numpy()
    before = 0 if is_cumulative else np.vstack([np.full(len(COUNT_COLUMNS), np.nan), counts])[:-1]
    is_repeat = (counts == before).all(axis=1)
    is_repeat &= rows["mark"].to_numpy() == Mark.NONE
    if not is_repeat.any():
        return rows
    length_s = (rows["time_s"] - rows["start_s"]).to_numpy()
    waited_s = np.diff(np.cumsum(length_s * is_repeat)[~is_repeat], prepend=0)
    kept = rows[~is_repeat].reset_index(drop=True)
    return kept.assign(start_s=kept["start_s"] - _usual_waits(waited_s, length_s[~is_repeat]))


def _usual_waits(waited_s: Floats, length_s: Floats) -> Floats:
    """Return how long each sample was repeated before it changed, or 0 where that was so long that it is a gap."""
    if not len(waited_s):
        return waited_s
    spacing_s = np.median(waited_s + length_s)
    return np.where(waited_s < _STALE_SPACINGS * spacing_s, waited_s, 0)


def _container(labels: dict[str, str]) -> str:
    """Return a name such as `shop/web-0/nginx`, or an empty one if the labels name no container."""
    for names in _NAMING_LABELS:
        if labels.keys() & names[-2:]:
            return "/".join(labels[name] for name in names if name in labels)
    return ""


def _scope_names(identities: Sequence[Identity]) -> dict[Identity, str]:
    """Name each scope by its container, and then by whichever labels tell it from others of that name."""
    containers = {identity: _container(dict(identity)) for identity in identities}
    namesakes = Counter(containers.values())
    having = Counter((container, label) for identity, container in containers.items() for label in identity)
    names = {}
    for identity, container in containers.items():
        telling = [label for label in sorted(identity) if having[container, label] < namesakes[container]]
        words = [container, *(f"{name}={value}" for name, value in telling)]
        names[identity] = " ".join(filter(None, words)) or dict(identity).get("instance", "")
    return dict(sorted(names.items(), key=lambda item: item[1]))
