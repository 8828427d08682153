"""A small simulator of MPI programs, which writes the tables of Tasks and messages."""

import numpy as np
import pandas as pd

PATTERNS = ["allreduce", "groups", "broadcast", "ring", "chain", "across a barrier", "iallreduce", "random ring"]


class Simulation:
    def __init__(self, ranks, seed):
        self.ranks = np.arange(ranks)
        self.random = np.random.default_rng(seed)
        self.now = np.zeros(ranks)
        self.rows = []
        self.messages = []
        self.call("MPI_Init", 1.0)

    def call(self, kind, until, on=None, **columns):
        """The ranks enter a call, and leave a little after `until`. Return a time in each one's call."""
        on = self.ranks if on is None else on
        start = self.now[on] + self.random.uniform(1e-4, 2e-4, len(on))
        end = np.maximum(start, until) + self.random.uniform(0.004, 0.006, len(on))
        self.rows.append(pd.DataFrame({"rank": on, "kind": kind, "start_ms": start, "end_ms": end, **columns}))
        self.now[on] = end
        return pd.Series((start + end) / 2, on)

    def work(self, kind, ms):
        end = self.now + ms * self.random.uniform(0.9, 1.1, len(self.ranks))
        self.rows.append(pd.DataFrame({"rank": self.ranks, "kind": kind, "start_ms": self.now, "end_ms": end}))
        self.now = end.copy()

    def _sent(self, sender, receiver, **times):
        self.messages.append(pd.DataFrame({"sender": sender, "receiver": receiver, **times}))

    def allreduce(self):
        self.call("MPI_Allreduce", self.now.max() + 0.001, communicator="world")

    def groups(self):
        for number, group in enumerate(np.array_split(self.ranks, 2)):
            self.call("MPI_Allreduce", self.now[group].max() + 0.001, group, communicator=f"half {number}")

    def broadcast(self):
        self.call("MPI_Bcast", self.now[0] + 0.001, communicator="world", root="r0")

    def iallreduce(self):
        self.call("MPI_Iallreduce", 0, communicator="world")
        post, all_posted = self.rows[-1], self.now.max()
        self.work("overlap", 0.2)
        post["completed_ms"] = self.call("MPI_Wait", all_posted).to_numpy()

    def _exchange(self, sender, receiver, size_bytes, meanwhile=lambda: None, on=None):
        posted = self.call("MPI_Irecv", 0, receiver)
        sent = self.call("MPI_Isend", 0, sender)
        meanwhile()
        ready = np.zeros(len(self.ranks))
        ready[receiver] = sent
        if size_bytes > 4096:
            ready[sender] = np.maximum(ready[sender], posted)
        done = self.call("MPI_Waitall", ready if on is None else ready[on], on)
        times = {"send_ms": sent, "posted_ms": posted, "receive_ms": done[receiver], "send_done_ms": done[sender]}
        self._sent(sender, receiver, size_bytes=size_bytes, **{name: ms.to_numpy() for name, ms in times.items()})

    def ring(self):
        self._exchange(self.ranks, np.roll(self.ranks, 1), 10**6)

    def chain(self):
        self._exchange(self.ranks[:-1], self.ranks[1:], 8)
        self._exchange(self.ranks[1:], self.ranks[:-1], 8)

    def random_ring(self):
        """Some ranks exchange once more than the others, so that their pieces of work are not equally many."""
        some = np.sort(self.random.choice(self.ranks, 2, replace=False))
        self._exchange(some, some[::-1], 8, on=some)
        self.work("unpack", 0.4)
        self.ring()

    def across_a_barrier(self):
        self._exchange(self.ranks, np.roll(self.ranks, 1), 10**6, meanwhile=self.allreduce)

    def tables(self, offsets_ms=0):
        self.call("MPI_Finalize", self.now.max())
        rows = pd.concat(self.rows).sort_values(["rank", "start_ms"], ignore_index=True)
        offsets_ms = np.broadcast_to(offsets_ms, rows["rank"].max() + 1)
        for name in rows.columns.intersection(["start_ms", "end_ms", "completed_ms"]):
            rows[name] += offsets_ms[rows["rank"]]
        tables = {"tasks": rows.assign(resource="r" + rows.pop("rank").astype("str"))}
        if self.messages:
            messages = pd.concat(self.messages, ignore_index=True)
            for peer, times in (("sender", ["send_ms", "send_done_ms"]), ("receiver", ["posted_ms", "receive_ms"])):
                messages[times] = messages[times].add(offsets_ms[messages[peer]], axis=0)
                messages[peer] = "r" + messages[peer].astype("str")
            tables["messages"] = messages
        return tables


def simulated(patterns, ranks=4, steps=30, slow=1.5, seed=0, offsets_ms=0):
    """Each step has some work before each pattern. Rank 1's `solve` takes `slow` times as long."""
    run = Simulation(ranks, seed)
    for _ in range(steps):
        for pattern in patterns:
            run.work("pack", 0.3)
            run.work("solve", np.where(run.ranks == 1, slow, 1.0))
            getattr(run, pattern.replace(" ", "_"))()
    return run.tables(offsets_ms)


def as_parquet(tables, folder, rows_in_a_group=97):
    folder.mkdir(parents=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", row_group_size=rows_in_a_group)
    return folder
