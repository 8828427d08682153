"""Running a user's function that draws a figure."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.errors import InputError
from trimtab.report.marks import join_marks
from trimtab.report.paper.data import NamedResult
from trimtab.report.paper.declared import Declared
from trimtab.report.paper.files import write_figure
from trimtab.report.paper.labels import Renamer, put_in_words
from trimtab.storage.results import write_csv
from trimtab.support.names import nearest
from trimtab.support.users_code import run_file, user_code_errors


class _KeyRecorder(dict[str, Any]):
    """Notes which keys a script asks for, since those decide the figure's mark."""

    def __init__(self, content: dict[str, Any]) -> None:
        super().__init__(content)
        self.asked: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.asked.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401, as that is this method


def write_scripted(declared: Declared, file: Path, results: Sequence[NamedResult], name: str, stem: Path) -> None:
    function = _function_in(file, str(declared.script).rpartition(":")[2])

    def draw(figure: Figure, renamed: Renamer) -> str:
        random.seed(0)
        np.random.seed(0)
        matplotlib.rcParams["text.parse_math"] = True  # as in any script; the style's context ends it
        copies = [named.labelled() for named in results]
        watched = [(_KeyRecorder(copy.tables), _KeyRecorder(copy.summary)) for copy in copies]
        given = {
            named.reference: replace(copy, tables=tables, summary=summary)
            for named, copy, (tables, summary) in zip(results, copies, watched, strict=True)
        }
        with user_code_errors("script: it raised"):
            rows = function(given, figure)
        with user_code_errors(f"script: drawing the figure of {file.name} raised"):
            figure.draw_without_rendering()  # a fault in its mathematics shows only now
        if not figure.axes:
            raise InputError(f"script: {declared.script} drew nothing on the figure that it was given")
        if isinstance(rows, pd.DataFrame):
            write_csv(rows.rename(columns=str), stem.with_suffix(".csv"))
        put_in_words(figure, declared.labels, renamed)
        pairs = zip(results, watched, strict=True)
        return join_marks(
            [mark for named, (tables, summary) in pairs for mark in _marks_of_what_was_read(named, tables, summary)]
        )

    write_figure(declared, draw, name, stem)


def _marks_of_what_was_read(named: NamedResult, tables: _KeyRecorder, summary: _KeyRecorder) -> list[str]:
    result = named.result
    marks = named.marks(pd.DataFrame(), sorted(summary.asked))
    for name in sorted(tables.asked & set(result.tables)):
        marks += named.marks(result.tables[name], list(result.tables[name].columns))
    return marks


def _function_in(file: Path, name: str) -> Callable[..., object]:
    with user_code_errors(f"script: {file.name} cannot be loaded: it raised"):
        module = run_file(file)
    functions = {other: value for other, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(f"script: {file.name} has no function named {name}; {nearest(name, functions)}")
    return functions[name]
