"""A pipeline's timeline of Megatron's timers: a process is a replica, and a row's name gives its stage and stream.

Such a timeline draws a call only while data moves, and lays sampled steps end to end.
"""

import re

import numpy as np
import pandas as pd

from trimtab.model.calls import CYCLE_END, doing
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.readers.chrome.communication import call_in, with_messages_by_order
from trimtab.readers.chrome.events import NO_NUMBER, Label
from trimtab.readers.chrome.file import TraceFile
from trimtab.support.names import natural_key

_ROW = re.compile(r"PP rank (?P<stage>\d{1,6}), (TP rank (?P<shard>\d{1,6}), )?(?P<stream>.+)", re.IGNORECASE)
_TRANSFER = re.compile(r"(forward|backward)-(send|recv)")
_NOTE = (
    "This is a timeline of a pipeline's timers. A worker that idles before a call is taken to wait in that call, and "
    "the time between steps is left out."
)


def is_of_timers(file: TraceFile) -> bool:
    return all(_ROW.fullmatch(file.thread_names.get(label.resource, "")) for label in file.labels)


def timers_as_tasks(file: TraceFile) -> Tasks:
    origin = file.rows.start.min()
    rows = _described(file).iloc[file.rows.label].reset_index(drop=True)
    rows = rows.assign(
        start_ms=(file.rows.start - origin) / 1e6, end_ms=(file.rows.end - origin) / 1e6, step=file.numbers("step")
    )
    rows = _with_steps_closed_up(rows).sort_values("start_ms", kind="stable", ignore_index=True)
    rows["start_ms"] = _with_waiting(rows)
    resources = rows.groupby("resource")[["resource_type", "rank"]].first().rename(columns={"rank": "node"})
    table = rows[["resource", "kind", "role", "start_ms", "end_ms", "communicator"]].astype(
        {"resource": "category", "kind": "category", "role": np.int8, "communicator": "category"}
    )
    ranks = with_messages_by_order(Ranks(resources["node"]), table, rows["peer"])
    return Tasks(table, resources.rename_axis(None), notes=[*file.notes, _NOTE], ranks=ranks)


def _described(file: TraceFile) -> pd.DataFrame:
    """Return the columns that each label's rows share."""
    places = [match for label in file.labels if (match := _ROW.fullmatch(file.thread_names[label.resource]))]
    stages = max(int(place["stage"]) for place in places) + 1
    has_shards = len({place["shard"] for place in places}) > 1
    replicas = sorted({label.pid for label in file.labels}, key=natural_key)

    def describe(label: Label, place: re.Match[str]) -> dict[str, object]:
        stage = int(place["stage"])
        replica = f"replica{replicas.index(label.pid)}"
        shard = f"-shard{place['shard']}" if has_shards else ""
        rank = f"stage{stage}-{replica}{shard}"
        stream = place["stream"].lower()
        row: dict[str, object] = {"kind": label.kind, "role": Role.BUSY, "peer": None, "communicator": None}
        if transfer := _TRANSFER.fullmatch(label.kind):
            direction, call = transfer.groups()
            peer = (stage + (1 if (direction == "forward") == (call == "send") else -1)) % stages
            row |= {"kind": doing(label.kind, call), "peer": f"stage{peer}-{replica}{shard}"}
            stream = label.kind  # a send and a receive may be open at once
        elif stream.endswith("comm"):
            row["kind"] = doing(label.kind, call_in(label.kind) or "allreduce")
            row["communicator"] = _group(label.kind, stream, f"stage{stage}", replica, shard)
        return row | {"rank": rank, "resource": f"{rank}/gpu:{stream}", "resource_type": "GPU"}

    return pd.DataFrame(list(map(describe, file.labels, places)))


def _group(timer: str, stream: str, stage: str, replica: str, shard: str) -> str:
    if "clip" in timer:  # the norm of all gradients
        return "all"
    if "embedding" in timer:  # the first and the last stage share its weights
        return f"ends of {replica}{shard}"
    is_among_shards = stream.startswith("tp") or "layernorm" in timer
    return f"{stage}-{replica}" if is_among_shards else f"{stage}{shard}"


def _with_steps_closed_up(rows: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each step of each worker. Where steps lie apart, each is a profiling cycle."""
    steps = rows.groupby("step").agg({"start_ms": "min", "end_ms": "max"}).sort_values("start_ms")
    gaps_ms = (steps["start_ms"] - steps["end_ms"].shift()).fillna(0)
    if NO_NUMBER in steps.index or (gaps_ms < 0).any():
        return rows
    times = ["start_ms", "end_ms"]
    closed_ms = gaps_ms.cumsum()
    steps = steps.sub(closed_ms, axis=0)
    steps["start_ms"] = steps["end_ms"].shift(fill_value=0.0)  # the same, but for rounding
    rows[times] = rows[times].sub(rows["step"].map(closed_ms), axis=0).clip(rows["step"].map(steps["start_ms"]), axis=0)
    own = rows.groupby(["rank", "step"], as_index=False)["end_ms"].max()
    begin, end = (own["step"].map(steps[name]) for name in times)
    marks = own.assign(resource=own["rank"] + "/steps", resource_type="CPU", end_ms=end)
    spans = marks.assign(kind="ProfilerStep#" + own["step"].astype("str"), role=Role.ANNOTATION, start_ms=begin)
    ends = marks.assign(kind=CYCLE_END, role=Role.IDLE, start_ms=own["end_ms"])
    return pd.concat([rows, spans, ends], ignore_index=True)


def _with_waiting(rows: pd.DataFrame) -> pd.Series:
    """Return the rows' starts, with each call begun when its worker fell idle. `rows` are in order of their starts."""
    is_call = rows["peer"].notna() | rows["communicator"].notna()
    worked_until = rows["end_ms"].where(~is_call & (rows["role"] == Role.BUSY), 0).groupby(rows["rank"]).cummax()
    ends = rows[["rank", "end_ms"]][rows["end_ms"] > rows["start_ms"]].sort_values("end_ms")
    last_end = pd.merge_asof(rows[["rank", "start_ms"]], ends, left_on="start_ms", right_on="end_ms", by="rank")
    stream_free_since = rows.groupby("resource")["end_ms"].shift()
    idle_since = pd.concat([worked_until, last_end["end_ms"], stream_free_since], axis=1).max(axis=1)
    return rows["start_ms"].mask(is_call, np.minimum(rows["start_ms"], idle_since))
