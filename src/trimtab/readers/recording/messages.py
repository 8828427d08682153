"""Following requests from their post to their completion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints, lane_order
from trimtab.model.calls import Operation, call_named
from trimtab.readers.recording.communicators import UNKNOWN, Communicators
from trimtab.readers.recording.format import ANY, Record
from trimtab.readers.recording.frames import nearest, picked, stacked, with_columns
from trimtab.readers.recording.job import NO_CALL, RecordedJob
from trimtab.readers.recording.pairing import CHANNEL, Ends
from trimtab.readers.recording.streams import numbers_in
from trimtab.support.grouping import numbers_for
from trimtab.support.jit import kernel

_SYNCHRONOUS = ["MPI_Ssend", "MPI_Issend", "MPI_Ssend_init"]
_BUFFERED = ["MPI_Bsend", "MPI_Ibsend", "MPI_Bsend_init"]
_REQUEST = ["rank", "request"]


@dataclass(frozen=True)
class Traffic:
    """In its tables, `call` posts something and `completion` completes it. Both are rows of the job's calls."""

    job: RecordedJob
    communicators: Communicators

    def _records(self, record: Record) -> pd.DataFrame:
        return self.communicators.resolved(self.job.in_calls(record))

    @cached_property
    def _completions(self) -> pd.DataFrame:
        job = self.job
        parts = [
            job.in_calls(Record.DONE).assign(is_cancelled=False),
            job.in_calls(Record.CANCELLED).assign(peer=ANY, tag=ANY, is_cancelled=True),
            job.in_calls(Record.FREED).assign(call=NO_CALL, peer=ANY, tag=ANY, is_cancelled=False),
        ]
        return stacked(parts).rename(columns={"start": "time"})

    def _completed(self, posts: pd.DataFrame) -> pd.DataFrame:
        """Add `completion`, and fill in a source or tag that was left open. Cancelled requests are dropped."""
        if posts.empty:
            return posts.assign(completion=posts["call"])
        ends = self._completions
        found = nearest(posts, "end", ends, _REQUEST, "forward")
        columns = {"completion": picked(ends["call"], found)}
        for name in posts.columns.intersection(["peer", "tag"]):
            if (is_open := posts[name].to_numpy() == ANY).any():
                columns[name] = np.where(is_open, picked(ends[name], found), posts[name])
        posts = with_columns(posts, **columns)
        is_cancelled = picked(ends["is_cancelled"], found, 0) > 0
        return posts[~is_cancelled] if is_cancelled.any() else posts

    def _started(self, persistent: pd.DataFrame) -> pd.DataFrame:
        """Return a row of `persistent` for each time that it is started, with the call that starts it."""
        if persistent.empty:
            return persistent
        freed = self.job.in_calls(Record.FREED)
        known = pd.concat([persistent[[*_REQUEST, "end"]], freed[[*_REQUEST, "end"]]]).rename(columns={"end": "time"})
        starts = self.job.in_calls(Record.START)
        found = nearest(starts, "start", known, _REQUEST, "backward")
        is_ours = (found >= 0) & (found < len(persistent))
        own = {name: starts[name].to_numpy()[is_ours] for name in ("call", "position", "start", "end")}
        return persistent.iloc[found[is_ours]].assign(**own)

    def _sends(self) -> pd.DataFrame:
        blocking, nonblocking, persistent = (
            table.assign(first_call=table["call"])  # that of a persistent request says how it sends
            for table in map(self._records, (Record.SEND, Record.ISEND, Record.SEND_INIT))
        )
        posted = self._completed(stacked([nonblocking, self._started(persistent)]))
        sends = stacked([blocking.assign(completion=blocking["call"]), posted])
        return with_columns(
            sends.assign(sender=sends["rank"]),
            receiver=self.communicators.world_ranks(sends["remote"], sends["peer"]),
            completion=np.where(self._is_one_of(sends["first_call"], _BUFFERED), NO_CALL, sends["completion"]),
            synchronous=self._is_one_of(sends["first_call"], _SYNCHRONOUS),
        )

    def _is_one_of(self, call: pd.Series, names: list[str]) -> Flags:
        known = self.job.call_names
        return known.categories.isin(names).take(known.codes.take(call.to_numpy()))

    def _receives(self) -> pd.DataFrame:
        blocking = self._records(Record.RECEIVE)
        posted = [self._records(Record.IRECEIVE), self._started(self._records(Record.RECEIVE_INIT))]
        parts = [
            blocking.assign(completion=blocking["call"]),
            *(self._completed(posts.assign(any_source=(posts["peer"] == ANY).astype(int))) for posts in posted),
            self._matched_receives(),
        ]
        kept = ["rank", "comm", "remote", "peer", "tag", "any_source", "call", "completion", "end", "position"]
        receives = self._with_probes(stacked([part[kept] for part in parts]))
        sender = self.communicators.world_ranks(receives["remote"], receives["peer"])
        return with_columns(receives.assign(receiver=receives["rank"]), sender=sender)

    def _matched_receives(self) -> pd.DataFrame:
        """Return the receives of matched messages.

        MPI_Mprobe takes the message's turn in its channel, and a later call receives it.
        """
        matched = self._records(Record.MATCHED)
        if matched.empty:
            return matched.assign(completion=NO_CALL)
        claims = self.job.in_calls(Record.CLAIMED)
        completion = claims["call"].where(claims["request"] == 0, self._completed(claims)["completion"])
        found = nearest(matched, "end", claims.rename(columns={"start": "time"}), ["rank", "message"], "forward")
        return matched.assign(call=picked(claims["call"], found), completion=picked(completion.fillna(NO_CALL), found))

    def _with_probes(self, receives: pd.DataFrame) -> pd.DataFrame:
        probes = self._records(Record.PROBE)
        if probes.empty:
            return receives.assign(probe=NO_CALL, any_source=receives["any_source"] > 0)
        known = receives.rename(columns={"end": "time"})
        probes["receive"] = nearest(probes, "end", known, ["rank", "comm", "peer", "tag"], "forward")
        first = probes.drop_duplicates("receive").set_index("receive")
        return receives.assign(
            probe=first["call"].reindex(receives.index, fill_value=NO_CALL),
            any_source=(receives["any_source"] | first["any_source"].reindex(receives.index, fill_value=0)) > 0,
        )

    def ends(self, resource: pd.Categorical) -> Ends:
        """Return the sides of all messages. `resource` is each call's."""
        ms = self.job.middle_ms

        def side(table: pd.DataFrame, keys: list[str], call: pd.Series, **columns: object) -> pd.DataFrame:
            own = {"resource": resource[call.to_numpy()], **{name: table[name].to_numpy() for name in [*keys, "turn"]}}
            return pd.DataFrame(own | {name: np.asarray(cells) for name, cells in columns.items()}, copy=False)

        sends, receives = (self._in_turn(ends) for ends in (self._sends(), self._receives()))
        offers = self.collectives.assign(sender=self.collectives["rank"])
        may_skip = [name for name in self.job.call_names.categories if not call_named(name).must_synchronise]
        offers = offers[self._is_one_of(offers["call"], may_skip)]
        takings = self._takings()
        return Ends(
            side(
                sends,
                CHANNEL,
                sends["call"],
                send_ms=ms(sends["call"]),
                send_done_ms=ms(sends["completion"]),
                size_bytes=sends["bytes"].astype(float),
                is_synchronous=sends["synchronous"],
            ),
            side(
                receives,
                CHANNEL,
                receives["completion"],
                receive_ms=ms(receives["completion"]),
                posted_ms=ms(receives["call"]),
                probed_ms=ms(receives["probe"]),
                any_source=receives["any_source"],
            ),
            side(offers, ["comm", "sender"], offers["call"], send_ms=ms(offers["call"])),
            side(takings, ["comm", "sender"], takings["completion"], receive_ms=ms(takings["completion"])),
        )

    def _in_turn(self, ends: pd.DataFrame) -> pd.DataFrame:
        """Number each channel's ends in the order in which they were posted."""
        channel = numbers_for([ends[name].to_numpy() for name in CHANNEL])
        order = lane_order(channel, ends["end"].to_numpy(), ends["position"].to_numpy())
        return with_columns(ends, turn=_turns(order, channel, *self.job.streams.lacking_around(ends["position"])))

    @cached_property
    def collectives(self) -> pd.DataFrame:
        """The collective calls: call, completion, comm, turn, root (in the world), sparse, member (for a scan) and
        senders.
        """
        parts = []
        for record in (Record.COLLECTIVE, Record.ICOLLECTIVE):
            table = self._records(record)
            senders = self.job.streams.runs_before(record)
            table["senders"] = table.index.map(senders).astype(object) if senders else None
            parts.append(
                table.assign(completion=table["call"]) if record == Record.COLLECTIVE else self._completed(table)
            )
        table = stacked(parts).loc[lambda both: both["comm"] != UNKNOWN]
        table = table.take(lane_order(*(table[name].to_numpy() for name in ("rank", "end", "position"))))
        is_within_one_group = table["local"] == table["remote"]
        scans = [name for name in self.job.call_names.categories if call_named(name).operation == Operation.SCAN]
        is_scan = self._is_one_of(table["call"], scans)
        table["member"] = np.nan
        table.loc[is_scan, "member"] = self.communicators.member_numbers(
            table["local"][is_scan], table["rank"][is_scan]
        )
        stands_for = pd.Series(self.job.stands_for(table["call"]), table.index)
        return table.assign(
            turn=stands_for.groupby([table["rank"], table["comm"]]).cumsum() - stands_for,
            root=self.communicators.world_ranks(table["local"], table["root"].where(is_within_one_group, UNKNOWN)),
        )

    def _takings(self) -> pd.DataFrame:
        """Return a row for each sender, in the collectives in which only some members send to a rank."""
        table = self.collectives
        sparse = table[table["senders"].notna() & (table["completion"] != NO_CALL)]
        lists = {runs: numbers_in(runs) for runs in set(sparse["senders"])}
        members = [lists[runs] for runs in sparse["senders"]]
        pairs = sparse[["rank", "comm", "turn", "remote", "completion"]].take(
            np.repeat(np.arange(len(sparse)), [len(own) for own in members]).astype(int)
        )
        pairs["sender"] = self.communicators.world_ranks(pairs["remote"], np.concatenate([np.empty(0, int), *members]))
        return pairs[pairs["sender"] != pairs["rank"]]


@kernel
def _turns(order: Ints, channel: Ints, earlier: Ints, later: Ints) -> Ints:
    turns = np.empty(len(order), np.int64)
    turn = -1
    for at in range(len(order)):
        if at and channel[order[at]] != channel[order[at - 1]]:
            turn = -1
        turn += earlier[order[at]] + 1
        turns[order[at]] = turn
        turn += later[order[at]]
    return turns
