"""Matching each send with its receive. The nth of a channel is its nth, since MPI's messages do not overtake."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints, lane_order
from trimtab.readers.recording.communicators import UNKNOWN
from trimtab.support.grouping import numbers_for
from trimtab.support.lanes import last_at_or_before

CHANNEL = ["comm", "sender", "receiver", "tag"]
_COLLECTIVE = ["comm", "sender"]


class Ends(NamedTuple):
    """The two sides of messages, each with its `resource`, its `turn` and its times. Peers are ranks in the world."""

    sends: pd.DataFrame
    receives: pd.DataFrame
    offers: pd.DataFrame
    """The collective calls in which a rank may send to only some others."""
    takings: pd.DataFrame
    """What each member of those gets."""


class Alone(NamedTuple):
    """The ends that have no other."""

    sends: pd.DataFrame
    receives: pd.DataFrame

    def until(self, ms: float) -> int:
        return int((self.sends["send_ms"] <= ms).sum() + (self.receives["receive_ms"] <= ms).sum())

    def show_a_loss(self, ends: Ends) -> bool:
        """Whether one is its channel's last, or never ends. In an excerpt, any other has a side that was left out."""
        lasts = (_is_last_of_its_channel(own)[alone.index] for own, alone in zip(ends, self, strict=False))
        return any(is_last.any() for is_last in lasts) or self.receives["receive_ms"].isna().any()


def paired(ends: Ends, resources: pd.Index, until_ms: float) -> tuple[pd.DataFrame, Alone]:
    """Return the messages up to that time, and the ends that are left."""
    sends, receives, offers, takings = ends
    send, receive = _with_equal(sends, receives, CHANNEL)
    is_whole = receives["receive_ms"].notna().to_numpy()[receive]
    for name in ("comm", "sender", "receiver"):
        is_whole &= sends[name].to_numpy()[send] != UNKNOWN
    send, receive = send[is_whole], receive[is_whole]
    alone = Alone(_without(sends, send), _without(receives, receive))
    messages = _joined(sends, send, receives, receive, resources)
    if len(takings):
        offer, taking = _with_equal(offers, takings, _COLLECTIVE)
        in_collectives = _joined(offers, offer, takings, taking, resources).drop_duplicates()
        messages = pd.concat([messages, in_collectives.assign(any_source=False, is_synchronous=False)])
    messages["send_done_ms"] = messages["send_done_ms"].where(messages["send_done_ms"] <= until_ms)
    is_recorded = (messages["send_ms"] <= until_ms) & (messages["receive_ms"] <= until_ms)
    return messages[is_recorded].reset_index(drop=True), alone


def _without(ends: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    return ends.take(np.delete(np.arange(len(ends)), rows))


def _is_last_of_its_channel(ends: pd.DataFrame) -> Flags:
    return (ends["turn"] == ends.groupby(CHANNEL)["turn"].transform("max")).to_numpy()


def _with_equal(left: pd.DataFrame, right: pd.DataFrame, keys: list[str]) -> tuple[Ints, Ints]:
    """Return the pairs of rows with the same keys and turn. No two rows on the left have."""
    own, asked = np.split(numbers_for([np.append(left[key], right[key]) for key in keys]), [len(left)])
    turn, asked_turn = left["turn"].to_numpy(), right["turn"].to_numpy()
    order = lane_order(own, turn)
    found = np.append(order, -1)[last_at_or_before(own[order], turn[order], asked, asked_turn)]
    paired = np.flatnonzero((found >= 0) & (np.append(turn, 0)[found] == asked_turn))
    return found[paired], paired


def _joined(
    sends: pd.DataFrame, send: Ints, receives: pd.DataFrame, receive: Ints, resources: pd.Index
) -> pd.DataFrame:
    columns = {}
    for peer, table, rows in (("sender", sends, send), ("receiver", receives, receive)):
        columns[peer] = table["resource"].array.set_categories(resources)[rows]
        columns |= {name: table[name].to_numpy()[rows] for name in table if name not in ("resource", "turn", *CHANNEL)}
    return pd.DataFrame(columns, copy=False)
