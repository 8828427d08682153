"""Following requests from their post to their completion, and matching each send with its receive."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.model.calls import Operation, call_named
from trimtab.readers.recording.communicators import UNKNOWN, Communicators
from trimtab.readers.recording.format import ANY, Record
from trimtab.readers.recording.job import NO_CALL, RecordedJob, nearest, picked
from trimtab.readers.recording.streams import numbers_in

_CHANNEL = ["comm", "sender", "receiver", "tag"]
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
            job.in_calls(Record.DONE).assign(is_cancelled=0),
            job.in_calls(Record.CANCELLED).assign(peer=ANY, tag=ANY, is_cancelled=1),
            job.in_calls(Record.FREED).assign(call=NO_CALL, peer=ANY, tag=ANY, is_cancelled=0),
        ]
        return pd.concat(parts, ignore_index=True).rename(columns={"start": "time"})

    def _completed(self, posts: pd.DataFrame) -> pd.DataFrame:
        """Add `completion`, and fill in a source or tag that was left open. Cancelled requests are dropped."""
        ends = self._completions
        found = nearest(posts, "end", ends, _REQUEST, "forward")
        posts = posts.assign(completion=picked(ends["call"], found))
        for name in posts.columns.intersection(["peer", "tag"]):
            posts[name] = posts[name].where(posts[name] != ANY, picked(ends[name], found))
        return posts[picked(ends["is_cancelled"], found, 0) == 0]

    def _started(self, persistent: pd.DataFrame) -> pd.DataFrame:
        """Return a row of `persistent` for each time that it is started, with the call that starts it."""
        freed = self.job.in_calls(Record.FREED)
        known = pd.concat([persistent[[*_REQUEST, "end"]], freed[[*_REQUEST, "end"]]]).rename(columns={"end": "time"})
        starts = self.job.in_calls(Record.START)
        found = nearest(starts, "start", known, _REQUEST, "backward")
        is_ours = (found >= 0) & (found < len(persistent))
        own = {name: starts[name].to_numpy()[is_ours] for name in ("call", "position", "start", "end")}
        return persistent.iloc[found[is_ours]].assign(**own)

    def _sends(self) -> pd.DataFrame:
        blocking, nonblocking, persistent = (
            table.assign(name=self.job.call_names[table["call"].to_numpy()])
            for table in map(self._records, (Record.SEND, Record.ISEND, Record.SEND_INIT))
        )
        posted = self._completed(pd.concat([nonblocking, self._started(persistent)], ignore_index=True))
        sends = pd.concat([blocking.assign(completion=blocking["call"], request=0), posted], ignore_index=True)
        return sends.assign(
            sender=sends["rank"],
            receiver=self.communicators.world_ranks(sends["remote"], sends["peer"]),
            completion=sends["completion"].where(~sends["name"].isin(_BUFFERED), NO_CALL),
            synchronous=sends["name"].isin(_SYNCHRONOUS),
        )

    def _receives(self) -> pd.DataFrame:
        blocking = self._records(Record.RECEIVE)
        posted = [self._records(Record.IRECEIVE), self._started(self._records(Record.RECEIVE_INIT))]
        parts = [
            blocking.assign(completion=blocking["call"]),
            *(self._completed(posts.assign(any_source=(posts["peer"] == ANY).astype(int))) for posts in posted),
            self._matched_receives(),
        ]
        kept = ["rank", "comm", "remote", "peer", "tag", "any_source", "call", "completion", "end", "position"]
        receives = self._with_probes(pd.concat([part[kept] for part in parts], ignore_index=True))
        sender = self.communicators.world_ranks(receives["remote"], receives["peer"])
        return receives.assign(sender=sender, receiver=receives["rank"])

    def _matched_receives(self) -> pd.DataFrame:
        """Return the receives of matched messages.

        MPI_Mprobe takes the message's turn in its channel, and a later call receives it.
        """
        matched = self._records(Record.MATCHED)
        claims = self.job.in_calls(Record.CLAIMED)
        completion = claims["call"].where(claims["request"] == 0, self._completed(claims)["completion"])
        found = nearest(matched, "end", claims.rename(columns={"start": "time"}), ["rank", "message"], "forward")
        return matched.assign(call=picked(claims["call"], found), completion=picked(completion.fillna(NO_CALL), found))

    def _with_probes(self, receives: pd.DataFrame) -> pd.DataFrame:
        probes = self._records(Record.PROBE)
        known = receives.rename(columns={"end": "time"})
        probes["receive"] = nearest(probes, "end", known, ["rank", "comm", "peer", "tag"], "forward")
        first = probes.drop_duplicates("receive").set_index("receive")
        return receives.assign(
            probe=first["call"].reindex(receives.index, fill_value=NO_CALL),
            any_source=(receives["any_source"] | first["any_source"].reindex(receives.index, fill_value=0)) > 0,
        )

    def messages(self) -> tuple[pd.DataFrame, list[int]]:
        """Return the messages, with a column for each call that they pass, and the calls of ends with no other end.

        The nth send of a channel is its nth receive, since MPI's messages do not overtake each other.
        """
        sends = _in_turn(self._sends(), ["call", "completion", "bytes", "synchronous"])
        receives = _in_turn(self._receives(), ["call", "completion", "probe", "any_source"])
        sends = sends.rename(columns={"call": "send", "completion": "send_done"})
        receives = receives.rename(columns={"call": "post", "completion": "receive"})
        pairs = sends.merge(receives, on=[*_CHANNEL, "turn"], suffixes=("_sent", "_received"))
        pairs = pairs[(pairs[["comm", "sender", "receiver"]] != UNKNOWN).all(axis=1) & (pairs["receive"] != NO_CALL)]
        alone = [*sends["send"].drop(pairs["row_sent"]), *receives["receive"].drop(pairs["row_received"])]
        calls = ["send", "send_done", "post", "receive", "probe"]
        return pairs[[*calls, "bytes", "synchronous", "any_source"]], [call for call in alone if call != NO_CALL]

    @cached_property
    def collectives(self) -> pd.DataFrame:
        """The collective calls: call, completion, comm, turn, root (in the world), sparse, member (for a scan) and
        senders.
        """
        parts = []
        for record in (Record.COLLECTIVE, Record.ICOLLECTIVE):
            table = self._records(record)
            table["senders"] = table.index.map(self.job.streams.runs_before(record)).astype(object)
            parts.append(
                table.assign(completion=table["call"]) if record == Record.COLLECTIVE else self._completed(table)
            )
        table = pd.concat(parts, ignore_index=True).query("comm != @UNKNOWN").sort_values(["end", "position"])
        is_within_one_group = table["local"] == table["remote"]
        scans = [name for name in self.job.call_names.categories if call_named(name).operation == Operation.SCAN]
        is_scan = self.job.call_names[table["call"].to_numpy()].isin(scans)
        table["member"] = np.nan
        table.loc[is_scan, "member"] = self.communicators.member_numbers(
            table["local"][is_scan], table["rank"][is_scan]
        )
        return table.assign(
            turn=table.groupby(["rank", "comm"]).cumcount(),
            root=self.communicators.world_ranks(table["local"], table["root"].where(is_within_one_group, UNKNOWN)),
        )

    def sparse_messages(self) -> pd.DataFrame:
        """Return what passes in the collectives in which only some members send to a rank, as send and receive."""
        table = self.collectives
        sparse = table[table["senders"].notna() & (table["completion"] != NO_CALL)]
        lists = {runs: numbers_in(runs) for runs in set(sparse["senders"])}
        members = [lists[runs] for runs in sparse["senders"]]
        pairs = sparse[["rank", "comm", "turn", "remote", "completion"]].take(
            np.repeat(np.arange(len(sparse)), [len(own) for own in members]).astype(int)
        )
        pairs["sender"] = self.communicators.world_ranks(pairs["remote"], np.concatenate([np.empty(0, int), *members]))
        sends = table[["rank", "comm", "turn", "call"]].rename(columns={"rank": "sender", "call": "send"})
        pairs = pairs.query("sender != rank").merge(sends, on=["sender", "comm", "turn"])
        return pairs[["send", "completion"]].drop_duplicates().rename(columns={"completion": "receive"})


def _in_turn(ends: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    ends = ends.sort_values(["end", "position"], ignore_index=True)
    return ends[[*_CHANNEL, *columns]].assign(turn=ends.groupby(_CHANNEL).cumcount(), row=ends.index)
