"""A declared table: its cells, and breaking its headings so that it fits its width."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from trimtab.errors import InputError
from trimtab.report.latex import COLUMN_GAP_PT, TableSize, tabular
from trimtab.report.latex_text import as_printed, escaped, escaped_formula
from trimtab.report.page.formulas import FORMULA
from trimtab.report.paper.data import as_names, in_order, is_numeric, require_column, spells_numbers
from trimtab.report.paper.declared import DeclaredTable
from trimtab.report.paper.estimates import QUANTILES, margin
from trimtab.report.paper.labels import Renamer, require_valid_mathematics
from trimtab.report.words import number

_POINTS_PER_INCH = 72.27
_WORD = re.compile(r"(?:(?<!\\)\$.+?(?<!\\)\$|\S)+")
_WIDENING = {5: 1.38, 6: 1.24, 7: 1.16, 8: 1.08, 9: 1.05}
"""Computer Modern's small sizes are wider than its 10 point letters scaled down. Times and Libertine are narrower."""
_TWO_DIGITS_BELOW = 3
_LEAST_WIDENING = 1.02


@dataclass(frozen=True)
class Words:
    text: str
    is_from_config: bool = False
    """Only then can it hold mathematics."""

    def pieces(self) -> list[tuple[str, bool]]:
        """Split the text into pieces, each with whether it is a formula."""
        if not self.is_from_config:
            return [(self.text, False)]
        pieces = enumerate(FORMULA.split(self.text))
        return [(piece, True) if at % 2 else (piece.replace(r"\$", "$"), False) for at, piece in pieces]

    def latex(self) -> str:
        return "".join(escaped_formula(piece) if is_formula else escaped(piece) for piece, is_formula in self.pieces())

    def width_pt(self, size: float) -> float:
        font = FontProperties(family=["cmr10", "DejaVu Serif"], size=size, math_fontfamily="cm")
        width = 0.0
        for piece, is_formula in self.pieces():
            # That font has other glyphs at these places.
            text = piece if is_formula else re.sub(r"[_<>|\\{}~^]", "A", as_printed(piece))
            width += text_to_path.get_text_width_height_descent(text, font, is_formula)[0] if text else 0
        return width * _WIDENING.get(int(size), _LEAST_WIDENING)


@dataclass(frozen=True)
class LatexColumn:
    name: str
    heading: Words
    cells: list[Words]
    is_numeric: bool
    group: Words | None = None
    """In a pivoted table: the heading above it and its neighbours."""

    @property
    def title(self) -> str:
        return f"{self.group.text}: {self.heading.text}" if self.group else self.heading.text


def table_of(declared: DeclaredTable, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[LatexColumn]]:
    """Return the numbers with all their digits, and the text to print."""
    pivot = [declared.pivot] if declared.pivot else []
    shown = list(dict.fromkeys([*declared.rows, *pivot, *declared.columns]))
    for key, names in (("rows", declared.rows), ("pivot", pivot), ("columns", declared.columns)):
        for name in names:
            require_column(key, name, rows.columns)
    rounded = declared.rounding if isinstance(declared.rounding, dict) else {}
    for key, by_column in (("headings", declared.headings), ("rounding", rounded)):
        for name in by_column:
            require_column(key, name, shown)
    for name in declared.order:
        require_column("order", name, [*declared.rows, *pivot])
    for words in (*declared.headings.values(), *declared.names.values()):
        require_valid_mathematics(words)
    if declared.interval and not declared.rows:
        raise InputError("interval: it needs `rows`, which says which rows are repeats")
    values = _average_repeats(declared, rows[shown], [*declared.rows, *pivot]) if declared.rows else rows[shown]
    renamed = Renamer(declared.names)
    columns = [_latex_column(declared, values, name, renamed) for name in shown]
    renamed.require_all_used("names")
    return values, _pivoted(declared, values, {column.name: column for column in columns}) if pivot else columns


def _codes(declared: DeclaredTable, rows: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    return [in_order(as_names(rows[name]), declared.order.get(name, []), "order").cat.codes for name in names]


def _pivoted(declared: DeclaredTable, values: pd.DataFrame, long: dict[str, LatexColumn]) -> list[LatexColumn]:
    """Spread the rows of each value of the pivot into columns of their own. A pair with no row has an empty cell."""
    assert declared.pivot
    line = values.groupby(_codes(declared, values, declared.rows), sort=False).ngroup()
    firsts = line.drop_duplicates().index
    columns = [replace(long[name], cells=[long[name].cells[at] for at in firsts]) for name in declared.rows]
    across = long[declared.pivot]
    wide = {}
    for _, own in line.groupby(_codes(declared, values, [declared.pivot])):
        value = across.cells[own.index[0]]
        if across.is_numeric and not value.is_from_config:
            value = Words(f"{across.heading.text} = {value.text}", across.heading.is_from_config)
        at_line = dict(zip(own, own.index, strict=True))
        for name in declared.columns:
            cells = [long[name].cells[at_line[one]] if one in at_line else Words("") for one in range(len(firsts))]
            wide[name, value] = replace(long[name], cells=cells, heading=value, group=long[name].heading)
    return columns + [column for name in declared.columns for (own, _), column in wide.items() if own == name]


def _average_repeats(declared: DeclaredTable, rows: pd.DataFrame, places: Sequence[str]) -> pd.DataFrame:
    groups = rows.groupby(_codes(declared, rows, places))
    values = groups.first()
    for name in rows.columns.difference(places, sort=False):
        differs = (groups[name].nunique() > 1).any()
        if differs and not is_numeric(rows[name]):
            raise InputError(f"columns: {name} is text, and differs between rows that are averaged; add it to `rows`")
        if differs:
            values[name] = groups[name].agg(declared.estimator)
            if declared.interval in QUANTILES:
                for end, share in zip(_ends_of(declared, name), QUANTILES[declared.interval], strict=True):
                    values[end] = groups[name].quantile(share)
            elif declared.interval:
                values[f"{name}_{declared.interval}"] = margin(groups[name], declared.interval)
    return values.reset_index(drop=True)


def _ends_of(declared: DeclaredTable, name: str) -> list[str]:
    return [f"{name}_{declared.interval}_{end}" for end in ("low", "high")]


def _latex_column(declared: DeclaredTable, values: pd.DataFrame, name: str, renamed: Renamer) -> LatexColumn:
    heading = Words(declared.headings[name], True) if name in declared.headings else Words(name.replace("_", " "))
    if not is_numeric(values[name]):
        texts = [number(cell) for cell in values[name]]
        cells = [Words(declared.names[text], True) if text in declared.names else Words(text) for text in texts]
        renamed.met.update(texts)
        return LatexColumn(name, heading, cells, spells_numbers(values[name]))
    is_a_name = name in (*declared.rows, declared.pivot)
    if isinstance(declared.rounding, dict):
        stated = declared.rounding.get(name)
    else:
        stated = None if is_a_name or values[name].dtype.kind != "f" else declared.rounding

    def printed(value: float, spread: float) -> str:
        if stated is None and is_a_name and pd.notna(value):
            return f"{value:.12g}"
        decimals = _decimals_for(spread) if stated is None else stated
        numbers = [value] if pd.isna(spread) else [value, spread]
        return " ± ".join(_rounded(one, decimals) for one in numbers)

    def printed_with_ends(value: float, low: float, high: float) -> str:
        if not low < high:
            return printed(value, math.nan)
        decimals = _decimals_for((high - low) / 2) if stated is None else stated
        return "{} [{}, {}]".format(*(_rounded(one, decimals) for one in (value, low, high)))

    low, high = _ends_of(declared, name)
    if low in values:
        texts = list(map(printed_with_ends, values[name], values[low], values[high]))
    else:
        texts = list(map(printed, values[name], values.get(f"{name}_{declared.interval}", [math.nan] * len(values))))
    return LatexColumn(name, heading, [Words(text) for text in texts], True)


def _decimals_for(spread: float) -> int | None:
    """Return the place of an uncertainty's first digit, or of its second where the first is 1 or 2."""
    if not 0 < spread < math.inf:
        return None
    return -math.floor(math.log10(spread / _TWO_DIGITS_BELOW))


def _rounded(value: float, decimals: int | None) -> str:
    return number(value) if decimals is None or pd.isna(value) else f"{round(value, decimals):z,.{max(0, decimals)}f}"


def fitted_latex(
    columns: Sequence[LatexColumn], width_in: float, size: float, mark: str, booktabs: bool = False
) -> str:
    headings = [[line.latex() for line in lines] for lines in _broken_headings(columns, width_in, size)]
    rows = [[cell.latex() for cell in cells] for cells in zip(*(column.cells for column in columns), strict=True)]
    spans = groupby(columns, lambda column: (column.name, column.group))
    groups = [(group.latex(), len(list(own))) for (_, group), own in spans if group]
    numeric = [column.is_numeric for column in columns]
    return tabular(headings, rows, numeric, mark, TableSize(width_in, size), booktabs, groups)


def _broken_headings(columns: Sequence[LatexColumn], width_in: float, size: float) -> list[list[Words]]:
    """Break each heading into as few lines as will do, with a tenth of the width to spare if possible."""
    room = width_in * _POINTS_PER_INCH - COLUMN_GAP_PT * (len(columns) - 1)
    least = [
        max(words.width_pt(size) for words in {*column.cells, *_heading_words(column.heading)}) for column in columns
    ]
    if sum(least) > room:
        widest = columns[least.index(max(least))].name
        needed = width_in + (sum(least) - room) / _POINTS_PER_INCH
        raise InputError(
            f"width: the table needs {needed:.2f} in, and has {width_in:g}. Raise `width`, or change `columns`, "
            f"`rounding`, `headings`, `names` or `style.size`; the widest column is {widest}"
        )
    spare = max(0.0, room * 0.9 - sum(least))
    wants = [max(0.0, column.heading.width_pt(size) - width) for column, width in zip(columns, least, strict=True)]
    widths = list(least)
    for at in sorted(range(len(columns)), key=wants.__getitem__):
        granted = min(wants[at], spare)
        widths[at] += granted
        spare -= granted
    return [_wrap_heading(column.heading, width, size) for column, width in zip(columns, widths, strict=True)]


def _heading_words(heading: Words) -> list[Words]:
    words = _WORD.findall(heading.text) if heading.is_from_config else heading.text.split()
    return [Words(word, heading.is_from_config) for word in words]


def _wrap_heading(heading: Words, width: float, size: float) -> list[Words]:
    lines: list[Words] = []
    for word in _heading_words(heading):
        longer = Words(f"{lines[-1].text} {word.text}", word.is_from_config) if lines else None
        if longer and round(longer.width_pt(size), 6) <= round(width, 6):
            lines[-1] = longer
        else:
            lines.append(word)
    return lines
