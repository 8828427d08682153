"""When, and inside what, a host launched each of its GPU's kernels."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints
from trimtab.readers.chrome.events import NO_NUMBER
from trimtab.readers.chrome.file import ON_GPU, TraceFile
from trimtab.readers.chrome.times import NO_TIME

NO_ROW = -1


def _launching_rows(file: TraceFile) -> Ints:
    """Return the row that launched each row of a GPU, or NO_ROW. One launch of a CUDA graph starts many."""
    correlation = file.numbers("correlation")
    is_on_gpu = np.array([label.category in ON_GPU for label in file.labels])[file.rows.label]
    calls = np.flatnonzero(~is_on_gpu & (correlation != NO_NUMBER))
    # In a merged file each rank counts on its own, and the numbers tell nothing.
    by_number = pd.Series(calls, correlation[calls]).loc[lambda rows: ~rows.index.duplicated(keep=False)]
    return np.where(is_on_gpu, by_number.reindex(correlation, fill_value=NO_ROW), NO_ROW)


def launch_times(file: TraceFile) -> Ints:
    """Return when each row was launched, or NO_TIME."""
    return np.append(file.rows.start, NO_TIME)[_launching_rows(file)]


def spans_around_launches(file: TraceFile, kernels: Ints, is_span: Flags) -> Ints:
    """Return the span inside which each of these rows was launched, or NO_ROW."""
    thread = pd.factorize(np.array([label.resource for label in file.labels]))[0][file.rows.label]
    launch = _launching_rows(file)[kernels]
    launches = pd.DataFrame({"thread": thread[launch], "time": file.rows.start[launch], "kernel": range(len(launch))})
    span = np.flatnonzero(is_span)
    spans = pd.DataFrame({"thread": thread[span], "time": file.rows.start[span], "span": span})
    pairs = pd.merge_asof(launches.sort_values("time"), spans.sort_values("time"), on="time", by="thread")
    latest = pairs.sort_values("kernel")["span"].fillna(NO_ROW).to_numpy(int)
    return np.where((launch != NO_ROW) & (file.rows.start[launch] <= file.rows.end[latest]), latest, NO_ROW)
