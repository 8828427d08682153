"""Reading stretches of a trace that `writing` has stored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.trace import READINGS, Ranks, Tasks, no_messages
from trimtab.readers.columnar.batches import BLOCK_ROWS, Batches, files_of, portions, read_frames
from trimtab.readers.columnar.writing import (
    ABOUT,
    OF_A_SERIES,
    OF_RANKS,
    RECEIVERS_TIMES,
    RESOURCES,
    SENDERS_TIMES,
    About,
)
from trimtab.readers.ranks import COMPUTING, with_work_between_calls
from trimtab.support.progress import progress

_TIMES_OF_ROWS = 200_000
_GOLDEN_RATIO = 0.6180339887498949


def outline_rows(folders: Sequence[Path]) -> pd.DataFrame:
    """Return the first and the last row of each series on each resource."""
    rows = read_frames(folders, "outline")[0]
    series = rows.groupby(["resource", *rows.columns.intersection(OF_A_SERIES)], dropna=False)
    return rows.take(np.union1d(series["start_ms"].idxmin(), series["end_ms"].idxmax())).reset_index(drop=True)


class ColumnarTrace:
    """A `LongTrace`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        [home] = [folder for folder in folders if (folder / ABOUT).exists()]
        self._about = about = About.model_validate_json((home / ABOUT).read_bytes())
        names = [file.name.partition("-")[0] for file in files_of([home], "about.*")]
        tables = {name.removeprefix("about."): read_frames([home], name)[0] for name in names}
        resources = read_frames(folders, RESOURCES)[0].set_index("resource").rename_axis(None)
        of_resource = resources.pop("rank").dropna()
        unmatched = int(read_frames(folders, "unmatched")[0]["messages"].sum())
        of_ranks = {name: getattr(about, name) for name in OF_RANKS}
        ranks = Ranks(of_resource, no_messages(), unmatched, tables=tables, **of_ranks) if len(of_resource) else None
        rows = self._with_work(outline_rows(folders), of_resource)
        self.outline = Tasks(rows, resources, about.origin_ms, about.notes, ranks)
        self._resources = rows["resource"].cat.categories
        self._rows = Batches(folders, "rows")
        self._messages = Batches(folders, "messages")
        self._cells, batch = read_frames(folders, "cells")
        self._first_cell = np.flatnonzero(np.diff(batch, prepend=-1))
        self._words = self._cells.columns.intersection(["resource", *OF_A_SERIES])
        for name in self._words.drop("role"):
            self._cells[name] = self._cells[name].cat.set_categories(rows[name].cat.categories)
        self._number_the_cells()
        self.rows = int(self._rows.blocks["count"].sum())
        self.messages = int(self._messages.blocks["count"].sum())

    def _with_work(self, rows: pd.DataFrame, of_resource: pd.Series, since: pd.Series | None = None) -> pd.DataFrame:
        if not self._about.has_only_calls:
            return rows
        rows["kind"] = rows["kind"].cat.set_categories(rows["kind"].cat.categories.union([COMPUTING], sort=False))
        return with_work_between_calls(rows, of_resource, since)

    def _number_the_cells(self) -> None:
        cells = self._cells
        cells["series"] = cells.groupby(self._words.drop("resource").to_list(), dropna=False).ngroup()
        of_one = cells.sort_values("start", kind="stable").groupby(["resource", "series"])
        cells["first_turn"] = of_one["count"].cumsum() - cells["count"]
        cells["is_in_order"] = of_one["last_start"].shift(fill_value=-np.inf).sort_index() <= cells["start"]

    @cached_property
    def series(self) -> pd.DataFrame:
        cells = self._cells.assign(communicator=-1)
        for name in self._words.drop("role"):
            cells[name] = self._cells[name].cat.codes.astype(int)
        by_series = cells.groupby(["resource", "series", "kind", "communicator"], as_index=False)
        return by_series.agg({"count": "sum", "is_in_order": "all"})

    @cached_property
    def _resource_of_block(self) -> Ints:
        return self._rows.blocks["lane"].cat.set_categories(self._resources).cat.codes.to_numpy()

    def row_times(self, shift_ms: Floats) -> tuple[Floats, Floats]:
        blocks = self._rows.blocks
        points = int(np.clip(_TIMES_OF_ROWS // len(blocks), 1, BLOCK_ROWS))
        # The blocks of all ranks may begin together, so each has its points at places of its own.
        share = (np.arange(points)[:, None] + np.arange(len(blocks)) * _GOLDEN_RATIO % 1) / points
        times = blocks["start"].to_numpy() + share * (blocks["last_start"] - blocks["start"]).to_numpy()
        times = (times - shift_ms[self._resource_of_block]).ravel()
        order = np.argsort(times, kind="stable")
        rows = np.tile(blocks["count"].to_numpy() / points, points)[order]
        return times[order], np.cumsum(rows) - rows

    def between(self, low: Floats, high: Floats, numbered: bool = False) -> Tasks:
        assert self.outline.ranks
        of_lane = self._resources.get_indexer(self._rows.blocks["lane"].cat.categories)
        blocks = self._rows.touching(low[of_lane], high[of_lane])
        stored = self._stored(blocks, without=READINGS if numbered else ["turn"])
        resource = of_lane[blocks["lane"].array.codes]
        since, until = (np.repeat(bound[resource], blocks["count"]) for bound in (low, high))
        start, end = stored["start_ms"].to_numpy(), stored["end_ms"].to_numpy()
        kept = np.flatnonzero((end > since) & ((start < until) | (end <= until)))
        rows = self._as_rows(stored, kept)
        if numbered:
            cell = stored["cell"].to_numpy()[kept]
            rows["series"] = self._cells["series"].to_numpy()[cell]
            rows["turn"] = self._cells["first_turn"].to_numpy()[cell] + stored["turn"].to_numpy()[kept]
        begins = pd.Series(low, self._resources).replace(-np.inf, np.nan)
        rows = rows if numbered else self._with_work(rows, self.outline.ranks.of_resource, begins)
        messages = self._messages_between(low, high) if self.messages else self.outline.ranks.messages
        ranks = replace(self.outline.ranks, messages=messages, unmatched_messages=0)
        return replace(self.outline, rows=rows, ranks=ranks)

    def delete_before(self, ms: float) -> None:
        self._rows.delete_before(ms)
        self._messages.delete_before(ms)

    def _stored(self, blocks: pd.DataFrame, without: Sequence[str]) -> pd.DataFrame:
        """Return the blocks' rows, whose `cell` is a row of `_cells`."""
        stored = self._rows.take(blocks, without)
        count = blocks["count"].to_numpy()
        cell = stored["cell"].to_numpy() + np.repeat(self._first_cell[blocks["batch"]], count)
        end = np.roll(stored["start_ms"].to_numpy(), -1)
        end[np.cumsum(count) - 1] = blocks["end"]
        if "end_ms" in stored:
            end = np.where(stored["end_ms"].isna(), end, stored["end_ms"])
        return pd.DataFrame({**stored, "cell": cell, "end_ms": end}, copy=False)

    def _as_rows(self, stored: pd.DataFrame, kept: Ints) -> pd.DataFrame:
        cell = stored["cell"].to_numpy()[kept]
        columns = {}
        for name, like in self.outline.rows.items():
            if name in self._words:
                columns[name] = self._cells[name].values.take(cell)
            elif name in stored:
                columns[name] = pd.Series(stored[name].values.take(kept), copy=False).astype(like.dtype).values
        if "root" in columns and (rank_of_root := self._about.rank_of_root) is not None:
            ranks = pd.Categorical(columns["root"].categories.map(rank_of_root))
            columns["root"] = ranks.take(columns["root"].codes, allow_fill=True)
        return pd.DataFrame(columns, copy=False)

    def all_rows(self) -> Iterator[pd.DataFrame]:
        """Yield the stored rows, a portion at a time."""
        with progress("writing", self.rows) as advance:
            for blocks in portions(self._rows.blocks):
                stored = self._stored(blocks, without=["turn"])
                yield self._as_rows(stored, np.arange(len(stored)))
                advance(len(stored))

    def all_messages(self) -> Iterator[pd.DataFrame]:
        return map(self._messages.take, portions(self._messages.blocks))

    def _messages_between(self, low: Floats, high: Floats) -> pd.DataFrame:
        lanes = len(self._messages.blocks["lane"].cat.categories)
        is_open = low < high
        earliest, latest = low.min(where=is_open, initial=np.inf), high.max(where=is_open, initial=-np.inf)
        parts = []
        blocks = self._messages.touching(np.full(lanes, earliest), np.full(lanes, latest))
        for messages in map(self._messages.take, portions(blocks)):
            has_begun: Flags = np.zeros(len(messages), bool)
            goes_on = has_begun.copy()
            for peer, names in (("sender", SENDERS_TIMES), ("receiver", RECEIVERS_TIMES)):
                messages[peer] = messages[peer].array.set_categories(self._resources)
                since, until = (bound.take(messages[peer].array.codes) for bound in (low, high))
                for name in messages.columns.intersection(names):
                    has_begun |= messages[name].to_numpy() <= until
                    goes_on |= messages[name].to_numpy() > since
            parts.append(messages[has_begun & goes_on])
        return pd.concat(parts, ignore_index=True) if parts else no_messages()
