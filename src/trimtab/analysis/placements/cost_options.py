"""The options that say what a placement costs, and how much memory it may use."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from trimtab.support.options import Flag, Section

_BYTES_IN = {
    "b": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgtp", 1)},
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgtp", 1)},
}
_SIZE = re.compile(r"(?P<number>[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?)\s*(?P<unit>[a-z]+)?")


def _in_bytes(given: object) -> float:
    size = _SIZE.fullmatch(str(given).strip().lower())
    if size is None or (size["unit"] or "b") not in _BYTES_IN:
        raise ValueError("a size is a number of bytes, such as 8e9, or has a unit, such as 8GB or 8GiB")
    return float(size["number"]) * _BYTES_IN[size["unit"] or "b"]


Bytes = Annotated[float, Field(gt=0), BeforeValidator(_in_bytes, json_schema_input_type=float | str)]
Cost = Annotated[float, Field(ge=0)]


class CostOptions(Section):
    max_memory: Annotated[Bytes | None, Flag(metavar="BYTES")] = None
    """The memory limit of each processor (PE), where the trace gives none: `8e9`, `8GB` or `8GiB`."""
    byte_cost: Cost = 0.0
    """Seconds for each byte that passes between processors: 1e-10 for a network of 10 GB/s."""
    homing_cost: Cost = 0.0
    """Seconds for each byte of a block of shared data that a processor holds away from the block's home processor."""
