"""What a manifest keeps of an experiment, so that a later measurement can be compared with it."""

import math
from pathlib import Path

from pydantic import BaseModel

from trimtab.analysis.stats.margins import StandardError, margin
from trimtab.analysis.stats.means import Mean
from trimtab.stored import open_result
from trimtab.studies.experiments.stored import summary_of


class Figure(BaseModel):
    """A mean and its 95% interval, which a single run lacks."""

    value: float
    low: float | None = None
    high: float | None = None
    half_width: float | None = None
    """Of the interval before it was cut to what the measure can be."""
    runs: int

    @property
    def mean(self) -> Mean:
        if self.half_width is None:
            return Mean(self.value, StandardError(math.nan, 0), 1)
        freedom = self.runs - 1
        return Mean(self.value, StandardError(self.half_width / margin(1, freedom), freedom), self.runs)


class Winner(BaseModel):
    best: str
    is_shown: bool


class Estimates(BaseModel):
    measures: dict[str, dict[str, Figure]]
    """By measure, and then by variant."""
    winners: dict[str, Winner]
    """By what was compared, and where."""


def estimates_in(folder: Path) -> Estimates:
    result = open_result(folder)
    found = Estimates(measures={}, winners={})
    for variant in summary_of(result)["estimates"]:
        for measure, interval in variant["measures"].items():
            numbers = {key: end for key, end in interval.items() if isinstance(end, float) and math.isfinite(end)}
            if "value" in numbers:
                found.measures.setdefault(measure, {})[variant["name"]] = Figure(**numbers, runs=variant["runs"])
    for row in result.tables["comparisons"].to_dict("records") if "comparisons" in result.tables else []:
        place = f" at {row['at']}" if isinstance(row["at"], str) and row["at"] else ""
        found.winners[f"{row['compared']}{place}"] = Winner(best=row["best"], is_shown=row["is_shown"])
    return found
