"""Keeping a spreadsheet from running the text in a cell as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"[=+\-@\t\r]"


def guarded(words: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    quoted = pc.replace_substring_regex(words, f"^('*{_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(words, r"^[+-]?[\d.]+$"), words, quoted)


def unguarded(words: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(words, "'")).as_py():
        return words
    return pc.replace_substring_regex(words, f"^'('*{_FORMULA})", r"\1")
