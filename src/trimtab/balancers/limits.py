"""The limits that a balancer is given."""

from dataclasses import dataclass
from fractions import Fraction

UNLIMITED = "unlimited"
ALL_CANDIDATES = 225


@dataclass(frozen=True)
class Limits:
    max_moves: int | str = UNLIMITED  # a count, or a share of the objects such as "5%"
    max_load: float | None = None
    candidates: int | None = ALL_CANDIDATES  # None for one on each PE, as in a live job
    threads: int = 1

    def candidates_on(self, pes: int) -> int:
        return self.candidates or min(pes, ALL_CANDIDATES)

    @property
    def budget_label(self) -> str:
        return str(self.max_moves).replace(" ", "")

    @property
    def is_unlimited(self) -> bool:
        return self.max_moves == UNLIMITED

    @property
    def percent(self) -> Fraction | None:
        return Fraction(self.budget_label[:-1]) if self.budget_label.endswith("%") else None
