"""Tables and headline numbers as LaTeX that needs no package."""

import re
from collections.abc import Mapping, Sequence

_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "µ": r"$\mu$", "\n": " ", "\r": " "},
    **{"[": "{[}", "*": "{*}"},  # at the start of a row, these would belong to the \\ before them
}


def escaped(text: str) -> str:
    return text.translate(str.maketrans(_SPECIAL))


def tabular(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool], remark: str = "") -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    alignment = "".join("r" if right else "l" for right in numeric)
    foot = [rf"\multicolumn{{{len(headings)}}}{{l}}{{{escaped(remark)}}} \\"] if remark else []
    body = [r"\hline", line(headings), r"\hline", *map(line, rows), r"\hline", *foot]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])


def macros(numbers: Mapping[str, str]) -> str:
    r"""Defines \trimtab{key}. A key that does not exist is a LaTeX error, not an empty space."""
    lines = [
        r"\providecommand{\trimtab}[1]{\ifcsname trimtab:#1\endcsname\csname trimtab:#1\endcsname"
        r"\else\PackageError{trimtab}{No number named #1}{}\fi}"
    ]
    used: set[str] = set()
    for key, value in numbers.items():
        safe = re.sub(r"[^A-Za-z0-9./]+", "-", key)
        while safe in used:
            safe += "+"
        used.add(safe)
        lines.append(rf"\expandafter\def\csname trimtab:{safe}\endcsname{{{escaped(value)}}}")
    return "\n".join([*lines, ""])
