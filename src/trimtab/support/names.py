"""Sorting, listing and tidying the names in users' data."""

import re
from collections.abc import Sequence
from typing import Any


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sorts CPU2 before CPU10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)], name


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = [name[:60] for name in sorted(names, key=natural_key)[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def snake_case(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_") or name
