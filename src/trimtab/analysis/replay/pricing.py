"""What a replay charges for balancing: costs that are given, fitted, or unknown within a plausible range."""

from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.analysis.replay.fitting import Fit, fitted_costs
from trimtab.analysis.replay.grid import Grid
from trimtab.analysis.replay.summary import CostBasis
from trimtab.balancers.move_costs import MoveCosts, dearest, share_of_a_move
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.loads import Loads

CAUTION = 0.5
"""With no cost known, auto takes a move to cost this share of the most that it plausibly does."""


@dataclass(frozen=True)
class Pricing:
    costs: MoveCosts = field(default_factory=MoveCosts)
    fit: Fit | None = None
    unknown: MoveCosts | None = None
    """The most that moves plausibly cost beyond `costs`, where nothing says what they do."""

    @property
    def basis(self) -> CostBasis:
        return CostBasis.FITTED if self.fit else CostBasis.UNKNOWN if self.unknown else CostBasis.GIVEN

    @property
    def phase_overhead(self) -> float:
        return float(self.fit.costs[0]) if self.fit else 0.0

    @property
    def feared(self) -> MoveCosts:
        """The costs that a balancer weighs its moves by."""
        if self.unknown is None:
            return self.costs
        move, byte = self.costs.move + CAUTION * self.unknown.move, self.costs.byte + CAUTION * self.unknown.byte
        return replace(self.costs, move=move, byte=byte)

    def least_and_most(self, balancings: Floats, moves: Floats, size_bytes: Floats) -> tuple[Floats, Floats]:
        """Return the two ends of what these settings may pay."""
        likely = self.costs.of(balancings, moves, size_bytes)
        if self.fit:
            margin = self.fit.margin(np.column_stack([0 * moves, balancings, moves, np.nan_to_num(size_bytes)]))
            return (likely - margin).clip(0), likely + margin
        return likely, likely + (self.unknown or MoveCosts()).of(balancings, moves, size_bytes)


FREE_MOVES = Pricing()


def pricing_of(loads: Loads, options: Grid) -> Pricing:
    first = next((phase for phase in loads if phase.migratable.any()), None)
    sizes = first.memory[first.migratable] if first and first.memory is not None else np.empty(0)
    knows_sizes = loads.memory_unit == "bytes" and len(sizes) > 0 and bool((sizes > 0).all())
    if options.migration_byte_cost and not (loads.memory_unit == "bytes" and np.nansum(sizes)):
        raise InputError(
            "migration-byte-cost needs the objects' sizes in bytes; in a table, give them a column state_bytes"
        )
    byte_cost = options.byte_cost if options.migration_byte_cost is None else options.migration_byte_cost
    given = MoveCosts(options.step_cost or 0.0, options.migration_cost or 0.0, byte_cost)
    if first is None or options.migration_cost is not None or options.migration_byte_cost is not None:
        return Pricing(given)
    if options.step_cost is None and (fit := fitted_costs(loads)):
        return Pricing(MoveCosts(*fit.costs[1:].tolist()), fit)
    if loads.unit == "s":
        return Pricing(given, unknown=dearest(len(first.pes), knows_sizes))
    # Where loads are no times, the worst is that a move takes as much again as a typical object does in a phase.
    typical = float(first.load[first.migratable].mean())
    return Pricing(given, unknown=MoveCosts(move=typical * share_of_a_move(len(first.pes))))
