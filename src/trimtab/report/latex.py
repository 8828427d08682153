"""Tables and headline numbers as LaTeX that needs no package."""

import re
from collections.abc import Mapping, Sequence

_ESCAPES = str.maketrans(
    {
        "&": r"\&",
        "%": r"\%",
        "$": r"\$",
        "#": r"\#",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "µ": r"$\mu$",
        "\n": " ",
        "\r": " ",
        # At the start of a row, these two would belong to the \\ before them.
        "[": "{[}",
        "*": "{*}",
    }
)
_LOOK_UP_COMMAND = (
    r"\providecommand{\trimtab}[1]{\ifcsname trimtab:#1\endcsname\csname trimtab:#1\endcsname"
    r"\else\PackageError{trimtab}{No number named #1}{}\fi}"
)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def tabular(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool], remark: str = "") -> str:
    alignment = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", _row(headings), r"\hline"]
    lines += [_row(cells) for cells in rows]
    lines.append(r"\hline")
    if remark:
        lines.append(rf"\multicolumn{{{len(headings)}}}{{l}}{{{escaped(remark)}}} \\")
    lines.append(r"\end{tabular}")
    return "\n".join(lines) + "\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(escaped(cell) for cell in cells) + r" \\"


def macros(numbers: Mapping[str, str]) -> str:
    r"""Defines \trimtab{key}. A key that does not exist is a LaTeX error, not an empty space."""
    lines = [_LOOK_UP_COMMAND]
    taken: set[str] = set()
    for key, value in numbers.items():
        safe_key = re.sub(r"[^A-Za-z0-9./]+", "-", key)
        while safe_key in taken:  # two keys may differ only in what was replaced
            safe_key += "+"
        taken.add(safe_key)
        lines.append(rf"\expandafter\def\csname trimtab:{safe_key}\endcsname{{{escaped(value)}}}")
    return "\n".join(lines) + "\n"
