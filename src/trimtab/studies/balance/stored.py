"""What a stored result's summary must hold, and how to read one of format 1."""

from trimtab.analysis.placements import format_1
from trimtab.analysis.placements.known_totals import BalanceSummary
from trimtab.model.result import Result

SUMMARY = BalanceSummary


def from_format_1(result: Result) -> Result:
    unknown = {**format_1.NO_COSTS, "memory_unit": "bytes", "break_even_byte_cost": None, "needs_moves": None}
    return result.filled_in(unknown, summary=format_1.KNOWN_LOADS)
