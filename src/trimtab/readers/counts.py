"""The Counts table, read from a file or made from perf's readings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from trimtab.errors import InputError
from trimtab.model.runs import Runs
from trimtab.model.series import SAMPLE_COLUMNS, with_cpis
from trimtab.readers.perf.intervals import EVENTS, PerfInterval
from trimtab.readers.perf.table import read_perf_table, starts_as_perf_stat
from trimtab.readers.prometheus.file import is_prometheus_export
from trimtab.readers.prometheus.series import read_prometheus
from trimtab.readers.tables.headers import closest_header, missing_columns
from trimtab.readers.tables.samples import Labels, Recording, is_samples_table, read_samples, sound_rows, watched_series
from trimtab.readers.tables.schemas import COUNTS, MEASURES
from trimtab.readers.tables.source import OR_RENAME, Frame, TableSource
from trimtab.readers.tables.table import read_table
from trimtab.readers.uses import Use, read_for

BASES = ("counted", "estimated", "projected", "timed")
_FREQUENCIES = ("requested_ghz", "nominal_ghz")
MAX_GHZ = 20
_MOST = 1e30  # so that no ratio of counts and times overflows


def _is_a_table(path: Path) -> bool:
    """Tell a table from perf's output, even one that lacks a required column, so that the error names it."""
    missing = missing_columns(closest_header(path, COUNTS), COUNTS)
    if "workload" in missing and len(missing) > 1:
        return False
    # The measured program may have printed such a header above perf's counts.
    return path.suffix.lower() == ".parquet" or not starts_as_perf_stat(path)


def read_counts(path: TableSource) -> pd.DataFrame:
    table = read_table(path, COUNTS, keep_others=True)
    rows = table.rows
    for name in rows.columns.intersection([*MEASURES, *EVENTS]):
        table.refuse_negative(name)
        is_tiny = (rows[name] > 0) & (rows[name] < 1 / _MOST)
        table.refuse(is_tiny | (rows[name] > _MOST), f"{name} is not between {1 / _MOST:g} and {_MOST:g}, the limits")
        if name in _FREQUENCIES:
            table.refuse((rows[name] == 0) | (rows[name] > MAX_GHZ), f"{name} is 0 or above {MAX_GHZ}; give it in GHz")
    texts = rows.select_dtypes("category").columns
    rows[texts] = rows[texts].astype("str").fillna("")
    if "basis" in rows:
        rows["basis"] = rows["basis"].str.lower()
        table.refuse(~rows["basis"].isin(BASES), f"basis must be one of {', '.join(BASES)}; {OR_RENAME}")
    return rows


def read_counters(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of `trimtab counters`, plus cpu_s, and notes."""
    with read_for(Use.PERF_STAT, path):
        table, notes = read_perf_table(path)
    table = with_cpis(table.astype({"scope": "str"}))
    return table[[*SAMPLE_COLUMNS, "cpu_s"]], notes


def interval_samples(intervals: Sequence[PerfInterval]) -> pd.DataFrame:
    """Return time_s, both CPIs and the CPU use of each interval in which something was counted."""
    columns = {
        "time_s": [interval.time_s for interval in intervals],
        "cpu_s": [interval.cpu_s for interval in intervals],
        **{name: [interval.counts.get(name) for interval in intervals] for name in EVENTS},
    }
    return _cpi_samples(pd.DataFrame(columns, dtype="float64"))


def _cpi_samples(rows: pd.DataFrame) -> pd.DataFrame:
    length = rows["time_s"].diff().fillna(rows["time_s"])
    samples = with_cpis(rows)[["time_s", "cpi", "ref_cpi"]].assign(cpu_use=rows["cpu_s"] / length)
    return samples.dropna(subset=["time_s"]).dropna(subset=["cpi", "ref_cpi"], how="all")


def joined_samples(by_record: Mapping[str, pd.DataFrame]) -> pd.DataFrame | None:
    frames = [samples.assign(record=record) for record, samples in by_record.items() if len(samples)]
    return pd.concat(frames, ignore_index=True) if frames else None


def read_runs(files: Sequence[tuple[TableSource, Labels]]) -> Runs:
    """Read Counts tables, perf stat's files and Prometheus exports as one, each with the labels of its runs."""
    tables = []
    recordings = []
    exports: list[tuple[Path, Labels]] = []
    for source, labels in files:
        with read_for(Use.COUNTS, source):
            if isinstance(source, Frame):
                tables.append(read_counts(source).assign(**labels))
            elif source.is_dir():
                raise InputError(f"{source}: this is a folder; name the files of counts in it")
            elif is_prometheus_export(source):
                exports.append((source, labels))
            elif not _is_a_table(source):
                recordings.append(Recording.of_table(source, *read_perf_table(source), labels))
            elif is_samples_table(source):
                recordings.append(Recording.of_table(source, read_samples(source), [], labels))
            else:
                tables.append(read_counts(source).assign(**labels))
    return runs_of([*recordings, *_read_exports(exports)], tables)


def _read_exports(exports: Sequence[tuple[Path, Labels]]) -> list[Recording]:
    """Read Prometheus exports. Files with the same labels are read as one, since each may hold one event."""
    by_labels: dict[frozenset[tuple[str, str | float]], list[Path]] = {}
    for path, labels in exports:
        by_labels.setdefault(frozenset(labels.items()), []).append(path)
    return [
        Recording(paths[0], *read_prometheus(paths), dict(sorted(labels)), covers_its_time=False)
        for labels, paths in by_labels.items()
    ]


def runs_of(recordings: Sequence[Recording], tables: Sequence[pd.DataFrame] = ()) -> Runs:
    """Join recordings and Counts tables into Runs. Each scope of a recording is its own workload."""
    rows: list[dict[str, str | float]] = []
    samples = {}
    for recording in recordings:
        for series in recording.series:
            record = f"{recording.path.name}#{len(rows) + 1}"
            rows.append(recording.counts_row(series) | {"record": record})
            if recording.covers_its_time:
                samples[record] = _cpi_samples(sound_rows(series))
    counts = pd.concat([*tables, pd.DataFrame(rows)] if rows else tables, ignore_index=True)
    if "valid" in counts:
        counts["valid"] = counts["valid"].fillna(True).astype(bool)
    texts = [name for name in counts if not pd.api.types.is_numeric_dtype(counts[name])]
    counts[texts] = counts[texts].astype("str").fillna({"basis": "counted"}).fillna("")
    notes = [note for recording in recordings for note in recording.notes]
    return Runs(counts, joined_samples(samples), notes=notes, watched=watched_series(recordings))
