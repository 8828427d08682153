"""What a stored result's summary must hold, and how to read one of format 1."""

from trimtab.model.result import Result
from trimtab.studies.frequency.summary import FrequencySummary

SUMMARY = FrequencySummary


def from_format_1(result: Result) -> Result:
    return result.filled_in({"speeds_differ": True})
