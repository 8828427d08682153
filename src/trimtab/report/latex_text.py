"""Any text as LaTeX that needs no package, and that pdflatex prints in full."""

# ruff: noqa: RUF001

import re
import unicodedata

from trimtab.support.names import visible

CHARACTER_COMMAND = r"\providecommand{\trimtabchar}[3]{\ifdefined\Umathcode\iffontchar\font#1 #2\else#3\fi\else#3\fi}%"
"""Takes a character's number, the character, and what to print where the engine or the font lacks it."""
_ASCII = {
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
    "`": "{`}",  # after ! or ?, it would turn that upside down
    # At the start of a row, these two would belong to the \\ before them.
    "[": "{[}",
    "*": "{*}",
}
_SYMBOLS = (
    "α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu ν nu ξ xi π pi "
    "ρ rho ς varsigma σ sigma τ tau υ upsilon φ varphi χ chi ψ psi ω omega ϵ epsilon ϕ phi µ mu "
    "Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega "
    "± pm ≤ leq ≥ geq ≠ neq ≈ approx ∞ infty ∂ partial ∇ nabla"
)
_FORMULAS = {
    **{letter: f"\\{name}" for letter, name in re.findall(r"(\S) (\w+)", _SYMBOLS)},
    **{greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)},
    "ο": "o",
    "−": "-",
}
_ACCENTS = {"\N{COMBINING ACUTE ACCENT}": r"\acute", "\N{COMBINING DIAERESIS}": r"\ddot"}
_ONLY_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲųǪǫ‚„‹›"
"""pdflatex knows these, but its default fonts lack them."""
_KNOWN = re.compile(r"(?![ĦħĸĿŀŉŦŧſ])[\xa0-\xac\xae-\u017fȘșȚț–—‘’“”†‡•…‰€™←↑→↓]")
"""What else pdflatex knows without a package."""


def escaped(text: str) -> str:
    letters = "".join(map(_letter, _one_line(text)))
    return re.sub("-(?=-)", "-{}", letters)  # two would become one dash


def escaped_formula(formula: str) -> str:
    """Return mathematics with only its letters outside ASCII replaced."""

    def inside(letter: str) -> str:
        symbol = _formula(letter)
        return f"{{{symbol}}}" if symbol else rf"{{\mbox{{{_letter(letter)}}}}}"

    return "".join(letter if letter.isascii() else inside(letter) for letter in _one_line(formula))


def as_printed(text: str) -> str:
    """Return the letters that pdflatex prints for a text, to measure it by."""
    return "".join(letter if _is_printable(letter) else _code_point(letter) for letter in _one_line(text))


def _one_line(text: str) -> str:
    return unicodedata.normalize("NFC", visible(re.sub(r"[\t\n\r]", " ", text)))


def _is_printable(letter: str) -> bool:
    return letter.isascii() or letter in _ONLY_IN_T1 or bool(_formula(letter) or _KNOWN.match(letter))


def _code_point(letter: str) -> str:
    return f"[U+{ord(letter):04X}]"


def _letter(letter: str) -> str:
    if letter.isascii():
        return _ASCII.get(letter, letter)
    if formula := _formula(letter):
        return f"${formula}$"
    if letter not in _ONLY_IN_T1 and _KNOWN.match(letter):
        return letter
    stand_in = rf"{{\fontencoding{{T1}}\selectfont {letter}}}" if letter in _ONLY_IN_T1 else _code_point(letter)
    return rf"\trimtabchar{{{ord(letter)}}}{{{letter}}}{{{stand_in}}}"


def _formula(letter: str) -> str | None:
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if letter in _FORMULAS or base not in _FORMULAS or not set(accents) <= set(_ACCENTS):
        return _FORMULAS.get(letter)
    formula = _FORMULAS[base]
    for accent in accents:
        formula = f"{_ACCENTS[accent]}{{{formula}}}"
    return formula
