"""One recorded MPI job: its processes, their clocks, and their calls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.frames import with_columns
from trimtab.readers.recording.streams import MAX_RANKS, Streams

NS_IN_A_MS = 1e6
NO_CALL = -1
UNMEASURED_DRIFT = 1e-4
"""Two quartz clocks seldom differ in rate by more."""


def rank_name(rank: int) -> str:
    return f"Rank {rank}"


@dataclass(frozen=True)
class RecordedJob:
    """Times in the tables are ns on each process's own clock. `ms` puts them on one."""

    streams: Streams
    outline: "RecordedJob | None" = None
    """If the streams are of only some ranks: the job with all of them, thinned."""

    @property
    def whole(self) -> "RecordedJob":
        return self.outline or self

    @cached_property
    def processes(self) -> pd.DataFrame:
        """The PROCESS record of each rank, with `node`, and `row` for its place among those records."""
        streams = self.streams
        table = streams[Record.PROCESS].assign(node=streams.text_before(Record.PROCESS))
        streams.require(table["rank"].to_numpy() == self.rank_of_file[table["file"]])
        streams.require(table["ranks"].between(table["rank"] + 1, MAX_RANKS) & ~table["rank"].duplicated())
        table = table[self.has_calls[table["file"]]]
        if table.empty:
            raise InputError(f"{streams.job}: no rank recorded a call; the disk may have been full")
        streams.require(table["ranks"].nunique() == 1)
        return table.reset_index(names="row").set_index("rank").sort_index()

    @cached_property
    def has_calls(self) -> Flags:
        """By file."""
        file = self.streams[Record.CALL]["file"].to_numpy()
        return np.diff(np.searchsorted(file, np.arange(len(self.rank_of_file) + 1, dtype=file.dtype))) > 0

    @property
    def size(self) -> int:
        return int(self.processes["ranks"].iloc[0])

    @cached_property
    def rank_of_file(self) -> Ints:
        return self.streams.files["rank"].to_numpy()

    @cached_property
    def sites(self) -> pd.DataFrame:
        """The SITE records, with the `name` of their call."""
        sites = self.streams[Record.SITE]
        self.streams.require(sites["site"] == sites.groupby("file").cumcount())
        return sites.assign(name=pd.Categorical(self.streams.text_before(Record.SITE)))

    @cached_property
    def calls(self) -> pd.DataFrame:
        """The calls' file, rank, site (a row of `sites`), start and end. A record's `call` is a row here."""
        file, site, start, end = (
            self.streams[Record.CALL][name].to_numpy() for name in ("file", "site", "start", "end")
        )
        calls_in_file, sites_in_file = (
            np.diff(np.searchsorted(own, np.arange(len(self.rank_of_file) + 1, dtype=own.dtype)))
            for own in (file, self.sites["file"].to_numpy())
        )
        self.streams.require((site >= 0) & (site < sites_in_file.repeat(calls_in_file)) & (start < end))
        self.streams.require((start[1:] >= end[:-1]) | (file[1:] != file[:-1]))
        site = site + (np.cumsum(sites_in_file) - sites_in_file).repeat(calls_in_file)
        rank = self.rank_of_file.repeat(calls_in_file)
        return pd.DataFrame({"file": file, "start": start, "end": end, "rank": rank, "site": site}, copy=False)

    @cached_property
    def call_names(self) -> pd.Categorical:
        return self.sites["name"].array[self.calls["site"].to_numpy()]

    def stands_for(self, call: Ints | pd.Series) -> Ints:
        """Return 1 for each of these calls, plus those like it that an excerpt leaves out."""
        return 1 + np.add(*self.streams.lacking_around(self.streams[Record.CALL]["position"].take(call)))

    def of(self, record: Record) -> pd.DataFrame:
        """Return a kind of record with its `rank`, without those of ranks whose first file is lost."""
        table = self.streams[record]
        table = with_columns(table, rank=self.rank_of_file.take(table["file"].to_numpy()))
        return table if self._has_every_first_file else table[table["rank"].isin(self.processes.index)]

    @cached_property
    def _has_every_first_file(self) -> bool:
        return bool(np.isin(self.rank_of_file, self.processes.index).all())

    def in_calls(self, record: Record) -> pd.DataFrame:
        """Return records that describe a call, with their `rank` and that call's `start` and `end`."""
        table = self.of(record)
        if (table["call"].to_numpy() < 0).any():
            table = table[table["call"] >= 0]
        call = table["call"].to_numpy()
        return with_columns(table, **{name: self.calls[name].to_numpy().take(call) for name in ("start", "end")})

    @cached_property
    def _offsets(self) -> pd.DataFrame:
        offsets = self.of(Record.OFFSET)
        return offsets.assign(clock=self.processes["clock"][offsets["rank"]].to_numpy())

    @cached_property
    def clocks(self) -> pd.DataFrame:
        """The line of each rank's clock: it is `offset` ahead of rank 0's at `time`, and gains `drift` on it in each
        ns.
        """
        first = self._offsets.groupby("clock")[["time", "offset"]].first()
        change = self._offsets.groupby("clock")[["time", "offset"]].last() - first
        lines = first.assign(drift=(change["offset"] / change["time"].clip(lower=1)))
        self.streams.require(lines["drift"].abs() < 1)
        return lines.reindex(self.processes["clock"], fill_value=0).set_index(self.processes.index)

    @property
    def clock_error_ms(self) -> float | None:
        """How far two ranks' corrected clocks may disagree. None if a clock's offset was lost with its file."""
        measured = self._offsets.groupby("clock").size()
        if self.processes["clock"].nunique() > len(measured) + 1:
            return None
        error = float(self._offsets["round_trip"].to_numpy().max(initial=0))
        if self.has_unmeasured_drift:
            times = self.calls.groupby("file").agg({"start": "min", "end": "max"})
            error += UNMEASURED_DRIFT * (times["end"] - times["start"]).max()
        return error / NS_IN_A_MS

    @property
    def has_unmeasured_drift(self) -> bool:
        return bool((self._offsets.groupby("clock").size() < 2).any())

    @cached_property
    def _lines_of_files(self) -> tuple[Ints, Ints, Floats]:
        lines = self.whole.clocks.reindex(self.rank_of_file, fill_value=0)
        return lines["offset"].to_numpy() + self.whole._origin, lines["time"].to_numpy(), lines["drift"].to_numpy(float)

    @cached_property
    def _origin(self) -> int:
        first_calls = self.calls.drop_duplicates("file").query("file in @self.processes.file")
        return int((first_calls["start"].to_numpy() - self.clocks["offset"][first_calls["rank"]].to_numpy()).min())

    def ms(self, file: Ints | pd.Series, ticks: Ints | pd.Series) -> Floats:
        """Return times on rank 0's clock, from when the first rank entered MPI_Init."""
        zero, measured_at, drift = self._lines_of_files
        own, ticks = np.asarray(file), np.asarray(ticks)
        if not drift.any():
            return (ticks - (zero.take(own) if np.ptp(zero) else zero[0])) / NS_IN_A_MS
        return (ticks - zero.take(own) - drift.take(own) * (ticks - measured_at.take(own))) / NS_IN_A_MS

    @cached_property
    def _middles(self) -> Floats:
        calls = self.calls
        return np.append((self.ms(calls["file"], calls["start"]) + self.ms(calls["file"], calls["end"])) / 2, np.nan)

    def middle_ms(self, call: Ints | pd.Series) -> Floats:
        """Return a time that lies in each of these calls and in no other of its thread; NaN for NO_CALL."""
        return self._middles[np.asarray(call)]
