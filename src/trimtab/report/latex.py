"""Tables, captions and headline numbers as LaTeX."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trimtab.report.latex_text import CHARACTER_COMMAND, escaped

COLUMN_GAP_PT = 6
MINUS = "\N{MINUS SIGN}"
_NOT_IN_KEYS = (r"(?:[^\w./]|_)+", r"[^A-Za-z0-9./]+")
_LOOK_UP_COMMAND = (
    r"\providecommand{\trimtab}[1]{\ifcsname trimtab:#1\endcsname\csname trimtab:#1\endcsname"
    r"\else\PackageError{trimtab}{No number named #1}{}\fi}"
)


class TableSize(NamedTuple):
    width_in: float
    """Where the document's line is narrower, the table takes the line's width."""
    type_pt: float


def tabular(
    headings: Sequence[Sequence[str]],
    rows: Sequence[Sequence[str]],
    numeric: Sequence[bool],
    remark: str = "",
    size: TableSize | None = None,
    booktabs: bool = False,
    groups: Sequence[tuple[str, int]] = (),
) -> str:
    """Return a table. Each heading's lines and the cells are LaTeX already; the remark below them is plain text.

    Without a size, it has its natural width and the document's type. `groups` are headings over the last columns,
    each with how many it spans.
    """
    alignments = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    rule = r"\hline\noalign{\smallskip}" if size else r"\hline"
    stacked = [_stacked_heading(lines, alignment) for lines, alignment in zip(headings, alignments, strict=True)]
    top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else (rule, rule, r"\hline")
    above = _group_rows(groups, len(headings), booktabs) if groups else []
    body = [top, *above, _table_row(stacked), middle, *map(_table_row, rows), bottom]
    if remark:
        body.append(_remark_row(escaped(remark), len(headings), wraps=size is not None))
    if size is None:
        return _file_of([rf"\begin{{tabular}}{{{alignments}}}", *body, r"\end{tabular}"])
    opening = [
        rf"\begingroup\fontsize{{{size.type_pt:g}}}{{{size.type_pt * 1.25:g}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{COLUMN_GAP_PT / 2:g}pt}}%",
        _width_within_the_line(size.width_in),
        rf"\noindent\begin{{tabular*}}{{\trimtabwidth}}{{@{{\extracolsep{{\fill}}}}{alignments}@{{}}}}",
    ]
    return _file_of([*opening, *body, r"\end{tabular*}\endgroup"])


def _width_within_the_line(width_in: float) -> str:
    width = f"{width_in:g}in"
    return rf"\edef\trimtabwidth{{\ifdim\linewidth<{width} \the\linewidth\else {width}\fi}}%"


def _group_rows(groups: Sequence[tuple[str, int]], columns: int, booktabs: bool) -> list[str]:
    done = columns - sum(count for _, count in groups)
    cells = [""] * done
    rules = []
    for heading, count in groups:
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{heading}}}")
        rules.append((r"\cmidrule(l)" if booktabs else r"\cline") + f"{{{done + 1}-{done + count}}}")
        done += count
    return [_table_row(cells), "".join(rules) + ("" if booktabs else r"\noalign{\smallskip}")]


def captioned(image: str, width_in: float, caption: str, mark: str, name: str) -> str:
    """Return what goes inside a figure environment. `image` is a path below the results, and `caption` is LaTeX."""
    marked = rf"{caption} \emph{{{escaped(mark)}.}}" if mark else caption
    return _file_of(
        [
            r"\providecommand{\trimtabresults}{results}%",
            _width_within_the_line(width_in),
            rf"\centering\includegraphics[width=\trimtabwidth]{{\trimtabresults/{image}}}",
            rf"\caption{{{marked}}}",
            rf"\label{{fig:{name}}}",
        ]
    )


def _file_of(lines: Sequence[str]) -> str:
    text = "\n".join([*lines, ""])
    return f"{CHARACTER_COMMAND}\n{text}" if r"\trimtabchar" in text else text


def _table_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stacked_heading(lines: Sequence[str], alignment: str) -> str:
    inner = r" \\ ".join(lines)
    return inner if len(lines) < 2 else rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{inner}\end{{tabular}}"


def _remark_row(remark: str, columns: int, wraps: bool) -> str:
    if not wraps:
        return rf"\multicolumn{{{columns}}}{{l}}{{{remark}}} \\"
    box = rf"\makebox[0pt][l]{{\parbox[t]{{\trimtabwidth}}{{\raggedright\itshape {remark}}}}}"
    return rf"\noalign{{\smallskip}}\multicolumn{{{columns}}}{{@{{}}l@{{}}}}{{{box}}} \\"


def macros(numbers: Mapping[str, str]) -> str:
    r"""Define \trimtab{key}. A key that does not exist is a LaTeX error, not an empty space."""
    lines = [_LOOK_UP_COMMAND]
    taken: set[str] = set()
    for key, value in numbers.items():
        text = r"\ensuremath{-}".join(map(escaped, value.split(MINUS)))  # a paper may quote it in a formula
        # A name with letters outside ASCII has a key with them, and one without.
        for safe_key in dict.fromkeys(re.sub(others, "-", key) for others in _NOT_IN_KEYS):
            while safe_key in taken:  # two keys may differ only in what was replaced
                safe_key += "+"
            taken.add(safe_key)
            lines.append(rf"\expandafter\def\csname trimtab:{safe_key}\endcsname{{{text}}}")
    return _file_of(lines)
