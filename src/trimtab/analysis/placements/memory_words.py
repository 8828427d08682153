"""What a placement does to memory and to traffic, in words."""

from dataclasses import dataclass

import pandas as pd

MULTIPLIED = 1.5
"""Traffic that grows by less than this factor gets no finding."""
_BYTES_IN = {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3}


@dataclass(frozen=True)
class Overflow:
    """The PE that is furthest over its memory limit in any phase."""

    phase: int
    pe: int
    needed: float
    excess: float
    pes: int  # how many are over their limits in that phase
    phases: int  # in how many some PE is

    @classmethod
    def worst(cls, phases: pd.DataFrame) -> "Overflow | None":
        over = phases[phases["memory_excess"] > 0]
        if over.empty:
            return None
        row = over.iloc[over["memory_excess"].argmax()]
        return cls(
            phase=int(row["phase"]),
            pe=int(row["over_limit_pe"]),
            needed=float(row["over_limit_memory"]),
            excess=float(row["memory_excess"]),
            pes=int(row["pes_over_limit"]),
            phases=len(over),
        )


def scale_of(amount: float, unit: str) -> tuple[float, str]:
    """Return the divisor that suits this much memory, and the unit that it gives."""
    if unit == "bytes":
        for name, divisor in _BYTES_IN.items():
            if amount >= divisor:
                return divisor, name
    return 1.0, unit


def size(amount: float, unit: str = "bytes") -> str:
    divisor, name = scale_of(amount, unit)
    scaled = amount / divisor
    if scaled.is_integer() or round(scaled, 1) >= 100:
        return f"{scaled:,.0f} {name}"
    return f"{scaled:#.3g} {name}"


def overflow_words(overflow: Overflow, unit: str) -> str:
    words = (
        f"in phase {overflow.phase} of the run, the processor PE {overflow.pe} needs {size(overflow.needed, unit)}, "
        f"which is {size(overflow.excess, unit)} over its limit"
    )
    if overflow.pes > 1:
        words += f" (the worst of {overflow.pes:,} processors)"
    if overflow.phases > 1:
        words += f", and a limit is broken in {overflow.phases:,} phases"
    return words


def over_limit_note(setting: str, phases: pd.DataFrame, unit: str) -> list[str]:
    overflow = Overflow.worst(phases)
    return [f"Memory runs out with {setting}: {overflow_words(overflow, unit)}."] if overflow else []


def peak_sentence(before: float, after: float, has_limit: bool, unit: str) -> str:
    peaks = f"fullest processor needs {size(after, unit)} of memory, against {size(before, unit)} without balancing"
    if has_limit:
        return f"Every processor is within its memory limit: the {peaks}."
    return f"The {peaks}. No limit was given; set max-memory to keep to one."


def multiplies(before: float | None, after: float | None) -> bool:
    return before is not None and after is not None and after > 0 and after >= MULTIPLIED * before


def traffic_sentence(before: float, after: float) -> str:
    if not before:
        return f"Messages are taken as free, but this sends {size(after)} between processors where none passed before."
    return (
        f"Messages are taken as free, but this multiplies the bytes between processors by {after / before:,.1f}, "
        f"from {size(before)} to {size(after)}."
    )


def byte_cost_words(cost: float, unit: str) -> str:
    words = f"{cost:.3g} {unit}"
    return f"{words} (a network slower than {size(1 / cost)}/s)" if unit == "s" else words
