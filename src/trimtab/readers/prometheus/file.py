"""The JSON of a Prometheus range query: the HTTP API's answer, or the bare list that `promtool -o json` prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.readers.json_stream import JsonStream
from trimtab.storage.files import head_of_text, open_text, reading

_OPENING = re.compile(rb'\s*(\{\s*"(status|data|resultType|result|error)"|\[\s*\{\s*"(metric|values)")')
_OWN_KEY = re.compile(rb'"(resultType|errorType)"\s*:|"metric"\s*:\s*\{|"values"\s*:\s*\[\s*\[[\d.\s]+,\s*"')
"""Much other JSON opens with the same keys."""
_NOT_A_RANGE = "this is the answer to an instant query; ask /api/v1/query_range, with a start, an end and a step"


@dataclass(frozen=True)
class Points:
    """One series of an export, without the points that are NaN or infinite."""

    labels: dict[str, str]
    time_s: Floats
    values: Floats


def is_prometheus_export(path: Path) -> bool:
    start = head_of_text(path)
    return bool(_OPENING.match(start) and _OWN_KEY.search(start))


def read_export(path: Path) -> tuple[list[Points], list[str]]:
    """Return an export's series, and the server's warnings."""
    warnings: list[str] = []
    series: list[Points] = []
    with reading(path), open_text(path) as text:
        stream = JsonStream(text, path)
        try:
            while stream.peek():  # the answers to several queries, one after another
                series += _series_under(stream, path, warnings)
        except RecursionError:
            raise stream.error("the JSON is nested too deeply") from None
    if not series:
        raise InputError(f"{path}: the query matched no series; check its metric, its labels and its range of time")
    return series, [f"{path.name}: Prometheus warned: {warning}" for warning in warnings]


def _series_under(stream: JsonStream, path: Path, warnings: list[str]) -> Iterator[Points]:
    if stream.peek() == "[":
        stream.take("[")
        while stream.peek() != "]":
            yield _parse_points(stream.value(), path)
            if stream.peek() != "]":
                stream.take(",")
        stream.take("]")
        return
    for key in stream.keys():  # noqa: SIM118
        if key in ("data", "result") and stream.peek() in ("{", "["):
            yield from _series_under(stream, path, warnings)
            continue
        value = stream.value()
        if key == "error":
            raise InputError(f"{path}: Prometheus answered this query with an error: {value}")
        if key == "resultType" and value != "matrix":
            raise InputError(f"{path}: {_NOT_A_RANGE}")
        if key == "warnings" and isinstance(value, list):
            warnings += map(str, value)


def _parse_points(entry: object, path: Path) -> Points:
    if not isinstance(entry, dict) or not isinstance(entry.get("metric"), dict):
        raise InputError(f'{path}: a series has no "metric"; is this the answer to a Prometheus range query?')
    if "value" in entry:
        raise InputError(f"{path}: {_NOT_A_RANGE}")
    labels = {name: str(value) for name, value in entry["metric"].items() if value != ""}
    try:
        pairs = np.array([(float(time), float(value)) for time, value in entry["values"]], float).reshape(-1, 2)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f'{path}: the "values" of {selector(labels)} are not pairs of a time and a number') from None
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    return Points(labels, pairs[:, 0], pairs[:, 1])


def selector(labels: dict[str, str]) -> str:
    """Return a series' name, as PromQL writes it."""
    pairs = ",".join(f'{name}="{value}"' for name, value in sorted(labels.items()) if name != "__name__")
    return f"{labels.get('__name__', '')}{{{pairs}}}"
