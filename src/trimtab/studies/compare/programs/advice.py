"""What changed in each workload, and what explains it. This follows from a stored result alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.counts.groups import group_names
from trimtab.analysis.counts.words import level_in_words
from trimtab.analysis.stats.estimates import Estimate
from trimtab.studies.compare.programs.matching import LEVEL, METRICS, Metric, Role

MATERIAL = 0.2
"""A part explains a change in time if it makes up this share of it, on a log scale."""


@dataclass(frozen=True)
class Move:
    """One metric of one workload."""

    metric: Metric
    ratio: Estimate
    significant: bool
    stands_out: bool


@dataclass(frozen=True)
class Workload:
    name: str
    result: str
    basis: str
    moves: list[Move]

    def with_role(self, *roles: Role) -> list[Move]:
        return [move for move in self.moves if move.metric.role in roles]

    @property
    def outcomes(self) -> list[Move]:
        """Return the moves that a user cares for, with time first."""
        return self.with_role("time", "outcome")

    @property
    def changed(self) -> list[Move]:
        return [move for move in self.outcomes if move.stands_out]

    @property
    def has_interval(self) -> bool:
        return self.outcomes[0].ratio.has_interval


@dataclass(frozen=True)
class ChangeExplanation:
    causes: list[Move]  # the largest first
    against: list[Move]  # parts that moved the other way
    explained: float  # the share of the change that the two lists make up


def row_names(rows: pd.DataFrame, labels: Sequence[str], whole: pd.DataFrame) -> pd.Series:
    """Name each row by its workload, and those of its labels that vary in `whole`."""
    names = group_names(rows, ["workload", *labels], whole, apart=[LEVEL])
    if whole[LEVEL].nunique() < 2:
        return names
    return names + ", " + rows[LEVEL].map(level_in_words)


def workloads(changes: pd.DataFrame, labels: Sequence[str], whole: pd.DataFrame) -> list[Workload]:
    """Return each workload's moves, with the largest change that stands out first."""
    names = row_names(changes, labels, whole)
    found = [
        Workload(name, result, rows["basis"].iloc[0], [_metric_move(row) for _, row in rows.iterrows()])
        for (result, name), rows in changes.groupby(["result", names], sort=False)
    ]
    return sorted(found, key=_weight, reverse=True)


def _metric_move(row: pd.Series) -> Move:
    ratio = Estimate(row["ratio"], row["low"], row["high"], row["p_value"])
    return Move(METRICS[row["metric"]], ratio, row["significant"], row["stands_out"])


def _weight(workload: Workload) -> tuple[float, bool]:
    largest = max((abs(math.log(move.ratio.value)) for move in workload.changed), default=0)
    return largest, workload.has_interval


def explain_change(time: Move, parts: Sequence[Move]) -> ChangeExplanation:
    """Share a change in time out over its parts: instructions x 1.1 and CPI x 1.1 each explain half of time x 1.21."""

    def share(part: Move) -> float:
        return part.metric.power_in_time * math.log(part.ratio.value) / math.log(time.ratio.value)

    shown = sorted((part for part in parts if part.significant), key=share, reverse=True)
    causes = [part for part in shown if share(part) >= MATERIAL]
    against = [part for part in shown if share(part) <= -MATERIAL]
    return ChangeExplanation(causes, against, sum(map(share, [*causes, *against])))
