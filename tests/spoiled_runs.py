"""Simulated runs with a known truth, and the ways in which real tracers spoil them."""

import heapq
from collections import defaultdict, deque
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trimtab import api

WORK_MS = 10
CALL_MS = 0.01
LATENCY_MS = 0.02


def _exchange(rank, neighbours):
    return [("work",), *(("send", other) for other in neighbours), *(("receive", other) for other in neighbours)]


def ring(rank, ranks):
    return _exchange(rank, [(rank - 1) % ranks, (rank + 1) % ranks])


def line(rank, ranks):
    return _exchange(rank, [other for other in (rank - 1, rank + 1) if 0 <= other < ranks])


def grid(rank, ranks):
    """Two rows, each of which also reduces in a communicator of its own."""
    width = ranks // 2
    row = range(rank - rank % width, rank - rank % width + width)
    neighbours = [other for other in (rank - 1, rank + 1) if other in row] + [(rank + width) % ranks]
    return [*_exchange(rank, neighbours), ("reduce", row)]


def tree(rank, ranks):
    children = [child for child in (2 * rank + 1, 2 * rank + 2) if child < ranks]
    with_parent = [("send", (rank - 1) // 2), ("receive", (rank - 1) // 2)] if rank else []
    return [("work",), *(("receive", one) for one in children), *with_parent, *(("send", one) for one in children)]


def pipeline(rank, ranks):
    return [*[("receive", rank - 1)] * (rank > 0), ("work",), *[("send", rank + 1)] * (rank < ranks - 1)]


def lockstep(rank, ranks):
    return [("work",), ("reduce", range(ranks))]


TOPOLOGIES = {one.__name__: one for one in (ring, line, grid, tree, pipeline, lockstep)}


@dataclass(frozen=True)
class Run:
    tasks: pd.DataFrame
    messages: pd.DataFrame

    @property
    def end_ms(self):
        return self.tasks["end_ms"].max()

    def analysed(self, **options):
        tables = {"tasks": self.tasks, "messages": self.messages if len(self.messages) else None}
        return api.imbalance(tables, models="homogeneous", **options)


def _as_run(rows, messages):
    tasks = pd.DataFrame(rows, columns=["resource", "kind", "start_ms", "end_ms", "communicator"])
    table = pd.DataFrame(messages, columns=["sender", "receiver", "send_ms", "receive_ms", "any_source"])
    return Run(tasks.assign(rank=tasks["resource"]), table)


def simulated(topology, work):
    """`work` is an array of steps x ranks."""
    steps, ranks = work.shape
    if topology == "farm":
        return _farm(work)
    programs = [deque(TOPOLOGIES[topology](rank, ranks) * steps) for rank in range(ranks)]
    left = [deque(column) for column in work.T]
    now = [0.0] * ranks
    rows = [(f"r{rank}", "MPI_Init", 0, 0, None) for rank in range(ranks)]
    messages = []
    in_flight = defaultdict(deque)

    def spend(rank, kind, until, communicator=None):
        rows.append((f"r{rank}", kind, now[rank], until, communicator))
        now[rank] = until
        programs[rank].popleft()

    while any(programs):
        for rank, program in enumerate(programs):
            match program[0] if program else None:
                case ("work",):
                    spend(rank, "solve", now[rank] + left[rank].popleft())
                case ("send", other):
                    in_flight[rank, other].append(now[rank])
                    spend(rank, "MPI_Send", now[rank] + CALL_MS)
                case ("receive", other) if in_flight[other, rank]:
                    sent = in_flight[other, rank].popleft()
                    spend(rank, "MPI_Recv", max(now[rank], sent) + LATENCY_MS)
                    messages.append((f"r{other}", f"r{rank}", sent + CALL_MS / 2, now[rank] - CALL_MS / 2, False))
                case ("reduce", members) if all(programs[one] and programs[one][0] == program[0] for one in members):
                    end = max(now[one] for one in members) + LATENCY_MS
                    for one in members:
                        spend(one, "MPI_Allreduce", end, str(members))
    return _as_run(rows, messages)


def _farm(work):
    """r0 hands a task to whichever rank asks first. A rank's tasks take as long as its column says, in turn."""
    steps, ranks = work.shape
    rows = [(f"r{rank}", "MPI_Init", 0, 0, None) for rank in range(ranks)]
    messages = []
    asking = [(0.0, rank, 0) for rank in range(1, ranks)]
    tasks = steps * (ranks - 1)
    now = 0.0
    while asking:
        asked, rank, done = heapq.heappop(asking)
        heard = max(now, asked) + LATENCY_MS
        told = heard + LATENCY_MS
        rows += [("r0", "MPI_Recv", now, heard, None), ("r0", "MPI_Send", heard, heard + CALL_MS, None)]
        rows += [(f"r{rank}", "MPI_Send", asked, asked + CALL_MS, None)]
        rows += [(f"r{rank}", "MPI_Recv", asked + CALL_MS, told, None)]
        messages += [(f"r{rank}", "r0", asked + CALL_MS / 2, heard - CALL_MS / 2, False)]
        messages += [("r0", f"r{rank}", heard + CALL_MS / 2, told - CALL_MS / 2, False)]
        now = heard + CALL_MS
        if (tasks := tasks - 1) >= 0:
            rows.append((f"r{rank}", "solve", told, told + work[done % steps, rank], None))
            heapq.heappush(asking, (rows[-1][3], rank, done + 1))
    return _as_run(rows, messages)


def without_messages(run, random):
    return replace(run, messages=run.messages[:0])


def with_half_the_messages(run, random):
    return replace(run, messages=run.messages[random.random(len(run.messages)) < 0.5])


def without_communicators(run, random):
    return replace(run, tasks=run.tasks.drop(columns="communicator"))


def without_work_names(run, random):
    return replace(run, tasks=run.tasks[run.tasks["kind"] != "solve"])


def without_call_names(run, random):
    names = {"MPI_Allreduce": "Comm.combine", "MPI_Send": "Comm.give", "MPI_Recv": "Comm.take", "MPI_Init": "begin"}
    return replace(run, tasks=run.tasks.replace({"kind": names}))


def without_init(run, random):
    return replace(run, tasks=run.tasks[run.tasks["kind"] != "MPI_Init"])


def _on_own_clocks(run, offset_ms, drift):
    def moved(table, **rank_of):
        ranks = {time: table[who].str[1:].astype(int) for time, who in rank_of.items()}
        return table.assign(**{time: table[time] * (1 + drift[at]) + offset_ms[at] for time, at in ranks.items()})

    tasks = moved(run.tasks, start_ms="resource", end_ms="resource")
    return Run(
        tasks, moved(run.messages, send_ms="sender", receive_ms="receiver") if len(run.messages) else run.messages
    )


def skewed(run, random):
    ranks = run.tasks["resource"].str[1:].astype(int).max() + 1
    return _on_own_clocks(run, random.uniform(0, random.choice([2, 30, 1000]), ranks), np.zeros(ranks))


def drifting(run, random):
    ranks = run.tasks["resource"].str[1:].astype(int).max() + 1
    return _on_own_clocks(run, np.zeros(ranks), random.uniform(0, 5e-4, ranks))


def cut_at(run, cut_ms):
    """Keep what begins after this time."""
    tasks = run.tasks[run.tasks["start_ms"] >= cut_ms]
    first = tasks.groupby("resource")["start_ms"].min()
    messages = run.messages
    is_whole = messages["send_ms"] >= messages["sender"].map(first)
    is_whole &= messages["receive_ms"] >= messages["receiver"].map(first)
    return Run(tasks, messages[is_whole])


SPOILERS = [
    *(without_messages, with_half_the_messages, without_communicators, without_work_names, without_call_names),
    *(without_init, skewed, drifting),
]
