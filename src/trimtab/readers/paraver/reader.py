"""From a Paraver trace to a task trace."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.trace import COUNTS, Ranks, Tasks
from trimtab.readers.paraver import codes
from trimtab.readers.paraver.counters import counts_of
from trimtab.readers.paraver.files import beside, is_paraver, records_file, trace_files
from trimtab.readers.paraver.heading import Heading
from trimtab.readers.paraver.labels import read_labels, read_levels
from trimtab.readers.paraver.records import Records, read_records
from trimtab.readers.paraver.timeline import Timeline
from trimtab.readers.paraver.traffic import collective_columns, messages_of
from trimtab.readers.paraver.untimed import gaps_among_bursts, work_among_polls
from trimtab.readers.reader import Reader
from trimtab.readers.tables.tasks import assemble
from trimtab.support.names import listed

_STREAM = re.compile(r"(CUDA|GPU|OpenCL)-")


def read_paraver(path: Path) -> Tasks:
    path = records_file(path)
    labels = read_labels(beside(path, ".pcf"))
    records = read_records(path, labels.counters.values())
    heading = records.heading
    timeline = Timeline(records, labels)
    has_ranks = len(timeline.calls) > 0 or any(len(members) > 1 for members in records.communicators.values())
    names = _process_names(heading, "rank" if has_ranks else "process")
    until = _whole_until(records)
    counts = counts_of(timeline.pieces, records, labels.counters)
    rows = _until(timeline.rows(collective_columns(timeline, names), counts), until)
    lanes = np.unique(rows["lane"])
    resources = _resources(heading, lanes, names, read_levels(beside(path, ".row")))
    of_resource = resources.pop("process")
    rows = rows.assign(
        resource=pd.Categorical.from_codes(np.searchsorted(lanes, rows.pop("lane")), resources.index),
        kind=pd.Categorical.from_codes(rows.pop("kind"), list(timeline.kinds)).remove_unused_categories(),
        role=rows.pop("role").astype(np.int8),
        start_ms=rows.pop("start") / heading.ticks_in_a_ms,
        end_ms=rows.pop("end") / heading.ticks_in_a_ms,
    )
    tasks = assemble(path, rows, resources, [*_on_files(path, records, until), *_on_what_is_unseen(records)])
    ranks, notes = _ranks(timeline, of_resource, lanes, names, until) if has_ranks else (None, _on_workers(records))
    return replace(tasks, ranks=ranks, notes=[*tasks.notes, *notes])


def _ranks(
    timeline: Timeline, of_resource: pd.Series, lanes: Ints, names: pd.Index, until: float
) -> tuple[Ranks, list[str]]:
    heading = timeline.records.heading
    messages, unmatched, inner = messages_of(timeline, lanes, until)
    for peer in ("sender", "receiver"):
        messages[peer] = pd.Categorical.from_codes(np.searchsorted(lanes, messages[peer]), of_resource.index)
    messages[messages.filter(like="_ms").columns] /= heading.ticks_in_a_ms
    notes = [f"{inner:,} messages between the threads of one process are not MPI's, and are not used."] if inner else []
    application = heading.processes["application"]
    is_present = names.isin(of_resource)
    # Extrae reads a socket's counters in processes of their own, which it lists as another application.
    is_rank = application.isin(application[is_present]).to_numpy()
    if not is_rank.all():
        empty = application[~is_rank].astype("str").unique()
        notes.append(f"Application {listed(empty)} has no states or calls, and is left out.")
    missing = list(names[is_rank & ~is_present])
    # A trace does not say whether PAPI counted in the kernel too.
    ranks = Ranks(
        of_resource,
        messages,
        unmatched,
        missing,
        counts_kernel=False,
        untimed_polls_ms=work_among_polls(timeline) / heading.ticks_in_a_ms,
        untimed_bursts_ms=gaps_among_bursts(timeline) / heading.ticks_in_a_ms,
    )
    return ranks, notes


def _on_workers(records: Records) -> list[str]:
    count = len(records.messages)
    return [f"The {count:,} messages are not used, since no process calls MPI."] if count else []


def _process_names(heading: Heading, word: str) -> pd.Index:
    """Number the processes from 0, as MPI does. Paraver numbers them from 1."""
    processes = heading.processes
    names = f"{word} " + processes["rank"].astype("str")
    application = processes["application"]
    return pd.Index(names.where(application == 1, "application " + application.astype("str") + " " + names))


def _resources(heading: Heading, lanes: Ints, names: pd.Index, levels: dict[str, list[str]]) -> pd.DataFrame:
    process = heading.process_of(lanes)
    thread = lanes - heading.first_lanes[process]
    nodes = dict(enumerate(levels.get("NODE", []), 1))
    streams = [lane for lane, name in enumerate(levels.get("THREAD", [])) if _STREAM.match(name)]
    columns = {
        "resource_type": np.where(np.isin(lanes, streams), "GPU", "CPU"),
        "node": [nodes.get(node, str(node)) for node in heading.processes["node"].to_numpy()[process]],
        "process": names[process],
    }
    own = [f"{name} thread {number}" if number else name for name, number in zip(names[process], thread, strict=True)]
    return pd.DataFrame(columns, pd.Index(own, dtype="str"))


def _whole_until(records: Records) -> float:
    """Return when a file that was cut short stops, or else infinity. Records are in the order of their beginnings."""
    states = records.states
    ends = states["end"].to_numpy()
    stops_early = len(ends) > 0 and max(ends.max(), records.last_time) < records.heading.length
    # In a whole file, a thread's last state may last beyond the last record too, but only as far as the others' do.
    is_ragged = len(np.unique(ends[ends > records.last_time])) > 1
    return records.last_time if records.broken_line or (stops_early and is_ragged) else np.inf


def _until(rows: pd.DataFrame, until: float) -> pd.DataFrame:
    if np.isinf(until):
        return rows
    rows = rows[rows["start"] < until].reset_index(drop=True)
    rows.loc[rows["end"] > until, rows.columns.intersection(COUNTS)] = np.nan
    return rows.assign(end=rows["end"].clip(upper=until))


def _on_files(path: Path, records: Records, until: float) -> Iterator[str]:
    heading = records.heading
    last = min(until, max(records.last_time, records.states["end"].to_numpy().max(initial=0)))
    if records.broken_line:
        yield f"{path.name} stops in the middle of line {records.broken_line:,}, which is left out."
    if last < heading.length and (np.isfinite(until) or len(records.states)):
        last_ms, length_ms = last / heading.ticks_in_a_ms, heading.length / heading.ticks_in_a_ms
        yield f"The trace is cut short: it is whole until {last_ms:,.6g} ms, of the {length_ms:,.6g} ms in its heading."
    if not (labels := beside(path, ".pcf")).is_file():
        yield (
            f"{labels.name} is missing, so calls and functions have only numbers, and what a call waits for is not "
            f"known. Put it beside {path.name}."
        )


def _on_what_is_unseen(records: Records) -> Iterator[str]:
    if records.states.empty:
        yield "The trace has no states, so all of a thread's time outside MPI counts as work."
    if (records.of_types(codes.TRACING_MODE)["value"] == codes.BURSTS_ONLY).any():
        yield "Extrae recorded only long bursts of work. Shorter ones count as waiting; detail mode has them."
    if records.old_collectives:
        yield f"{records.old_collectives:,} records of the old type 4 are not used; collectives are matched by order."
    if polls := records.of_types(*codes.FAILED_POLLS)["value"].sum():
        yield f"Extrae counted {polls:,.0f} tests and probes that found nothing, but timed none. They count as work."


READER = Reader(
    "paraver",
    Tasks,
    recognises=is_paraver,
    files=trace_files,
    read=lambda path, _: read_paraver(path),
    order=55,
    memory_for_a_byte=1,
    description="a Paraver trace",
)
