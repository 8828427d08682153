"""From events that begin and end things to spans: tables of lane, start and end, in that order."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints, lane_time_keys

NO_SPAN = -1


def until_the_next(events: pd.DataFrame, ends: Floats) -> pd.DataFrame:
    """Return a span from each event whose value is not 0 to its lane's next event, or else to its lane's end."""
    spans = _each_until_the_next(events, ends)
    return spans[spans["value"] != 0].reset_index(drop=True)


def _each_until_the_next(events: pd.DataFrame, ends: Floats) -> pd.DataFrame:
    lane = events["lane"].to_numpy()
    is_last = np.diff(lane, append=-1) != 0
    end = np.where(is_last, ends[lane], np.roll(events["time"], -1))
    return events.rename(columns={"time": "start"}).assign(end=end)


def nested(events: pd.DataFrame, ends: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the spans of events that nest, and the stretches in which each is the innermost, with its `span`.

    A value of 0 ends the innermost. In a cut trace it may end one that never began, and then ends nothing.
    """
    lane = events["lane"]
    begins = events["value"] != 0
    height = (2 * begins - 1).groupby(lane).cumsum()
    depth = height - height.groupby(lane).cummin().clip(upper=0)
    innermost = (begins.cumsum() - 1).where(begins).groupby([lane, depth]).ffill()
    stretches = _each_until_the_next(events, ends).assign(span=innermost).dropna().astype({"span": int})
    spans = events[begins].rename(columns={"time": "start"}).reset_index(drop=True)
    spans["end"] = ends[spans["lane"]]
    closed = innermost.groupby(lane).shift()[~begins].dropna()
    spans.loc[closed.astype(int), "end"] = events["time"][closed.index].to_numpy()
    return spans, stretches.reset_index(drop=True)


def open_at(spans: pd.DataFrame, lane: Ints, time: Floats, with_end: bool = False) -> Ints:
    """Return the span that is open at each time, or NO_SPAN. Of several, that is the last to begin or else to end."""
    if spans.empty:
        return np.full(len(lane), NO_SPAN)
    own_lane = spans["lane"].to_numpy()
    asked = lane_time_keys(lane, time)
    ends = lane_time_keys(own_lane, spans["end"].to_numpy())
    last = np.searchsorted(lane_time_keys(own_lane, spans["start"].to_numpy()), asked, side="right") - 1
    longest = np.maximum.accumulate(np.where(ends == np.maximum.accumulate(ends), np.arange(len(ends)), 0))
    is_before = np.less_equal if with_end else np.less
    found = np.where(is_before(asked, ends[last]), last, longest[last])
    return np.where((last >= 0) & is_before(asked, ends[found]), found, NO_SPAN)


def pieces_between(*tables: pd.DataFrame) -> pd.DataFrame:
    """Cut each lane wherever one of these spans begins or ends."""
    edges = [lane_time_keys(t["lane"].to_numpy(), t[edge].to_numpy()) for t in tables for edge in ("start", "end")]
    keys = np.sort(np.concatenate(edges), kind="stable")  # merging sorted runs takes linear time
    lane, time = keys.real.astype(np.int32), keys.imag
    at = np.flatnonzero((np.diff(lane) == 0) & (np.diff(time) > 0))
    return pd.DataFrame({"lane": lane[at], "start": time[at], "end": time[at + 1]})
