"""The numbers that a program prints."""

import math
import re
from collections.abc import Mapping

from trimtab.measure.settings.scans import number_in

WHOLE_OUTPUT_CHARACTERS = 128 << 10
"""Up to this, a run's output is kept whole, so that another pattern can be tried without measuring again."""
CUT = "[only the lines with a metric are kept]\n"


def _last_match(pattern: str, printed: str) -> re.Match[str] | None:
    return next(reversed(list(re.finditer(pattern, printed, re.MULTILINE))), None)


def worth_keeping(printed: str, metrics: Mapping[str, str]) -> str:
    if len(printed) <= WHOLE_OUTPUT_CHARACTERS:
        return printed
    spans = sorted(found.span() for pattern in metrics.values() if (found := _last_match(pattern, printed)))
    lines = [
        printed[printed.rfind("\n", 0, start) + 1 : end] + printed[end : end + 200].partition("\n")[0]
        for start, end in spans
    ]
    return CUT + "".join(f"{line}\n" for line in lines)


def metrics_in(printed: str, metrics: Mapping[str, str]) -> tuple[dict[str, float], str]:
    """Return each metric's last value, and what is wrong if one is missing."""
    values: dict[str, float] = {}
    for name, pattern in metrics.items():
        found = _last_match(pattern, printed)
        if found is None or found[1] is None:
            return values, f"the metric {name} is missing: nothing that it printed matches '{pattern}'"
        value = number_in(re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", found[1].strip().rstrip(",;")))  # D is Fortran's
        if value is None or not math.isfinite(value):
            return values, f"the metric {name} is {found[1][:60]!r}, which is no number"
        values[name] = value
    return values, ""
