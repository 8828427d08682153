"""What still matches where other package versions wrote the outputs."""

import hashlib
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from trimtab.report.words import count
from trimtab.storage.checksums import stamp_of
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.layout import located

_TABLES = (".csv", ".json", ".tex")
_FRACTION = re.compile(rb"(?<![\w.])\d+\.\d+(e[+-]?\d+)?")
_KEPT_BITS = 30
"""Nine digits. Rounding in decimal would split the many measured values that end in a 5."""
_LARGEST_BYTES = 20 << 20


def rounded_checksums(outputs: Iterable[str], folder: Path) -> dict[str, str]:
    """Return for each table a checksum that the last digits of its numbers do not change."""
    return {name: checksum for name in outputs if (checksum := _rounded_checksum(folder / located(name)))}


def _rounded_checksum(file: Path) -> str | None:
    def rounded(found: re.Match[bytes]) -> bytes:
        mantissa, exponent = math.frexp(float(found[0]))
        return repr(math.ldexp(round(mantissa * 2**_KEPT_BITS, 0), exponent - _KEPT_BITS)).encode()

    stamp = stamp_of(file)
    if file.suffix not in _TABLES or stamp is None or stamp.size > _LARGEST_BYTES:
        return None
    return hashlib.sha256(_FRACTION.sub(rounded, file.read_bytes())).hexdigest()


def what_still_matches(published: Manifest, rewritten: Collection[str]) -> tuple[set[str], str]:
    """Return those of the rewritten outputs that differ only as versions make them, and a sentence on all."""
    tables = [name for name in published.outputs if Path(name).suffix in _TABLES]
    drawn = [name for name in published.outputs if Path(name).suffix not in _TABLES]
    now = rounded_checksums([name for name in rewritten if name in published.rounded], Path())
    alike = {name for name, checksum in now.items() if checksum == published.rounded[name]}
    unlike = len(set(rewritten).intersection(tables) - alike)
    redrawn = set(rewritten).intersection(drawn)
    which = f"{len(tables) - unlike:,} of the" if unlike else "all"
    sentence = f"With these versions, the numbers in {which} {count(len(tables), 'table')} are equal"
    sentence += f", in {len(alike):,} of them to nine digits." if alike else "."
    if redrawn:
        sentence += f" The bytes of {len(redrawn):,} of the {len(drawn):,} figures and pages differ."
    return alike | redrawn, sentence
