"""What placements that were made with free messages would take if bytes had a cost."""

from dataclasses import dataclass, field

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints

_SCALES = np.geomspace(1e-9, 1e9, 18 * 8 + 1)
"""The byte costs to try, as multiples of the one at which bytes take as long as the loads."""
_HALVINGS = 30


def crossing_bytes(problem: Problem, mapping: Ints) -> float:
    messages = problem.messages
    if messages is None:
        return np.nan
    crosses = mapping[messages.source] != mapping[messages.target]
    return float(messages.size_bytes[crosses].sum())


@dataclass
class TimeByByteCost:
    """A phase takes as long as its slowest PE, and which one that is depends on the cost."""

    times: list[Floats] = field(default_factory=list)  # by phase, of the PEs that are the slowest at some cost
    traffic: list[Floats] = field(default_factory=list)
    migration_time: float = 0.0
    migrated_bytes: float = 0.0

    def add(self, problem: Problem, mapping: Ints) -> None:
        times = np.nan_to_num(problem.pe_times(mapping))
        slowest_first = np.argsort(-times)
        traffic = np.maximum(*problem.sent_and_received(mapping))[slowest_first]
        # A PE with less time and no more traffic than another is never the slowest.
        matters = np.diff(np.maximum.accumulate(traffic), prepend=-1) > 0
        self.times.append(times[slowest_first][matters])
        self.traffic.append(traffic[matters])

    def add_migrations(self, time: float, size_bytes: float) -> None:
        self.migration_time += time
        self.migrated_bytes += float(np.nan_to_num(size_bytes))

    def at(self, byte_costs: Floats) -> Floats:
        total = self.migration_time + self.migrated_bytes * byte_costs
        for times, traffic in zip(self.times, self.traffic, strict=True):
            total += (times + np.outer(byte_costs, traffic)).max(axis=1)
        return total

    def overtaken_at(self, rival: "TimeByByteCost") -> float | None:
        """Return the least byte cost at which a rival that is slower with free messages is the faster."""
        free = np.zeros(1)
        [time] = self.at(free)
        most_bytes = self.migrated_bytes + sum(traffic.max() for traffic in self.traffic)
        if not most_bytes or time >= rival.at(free)[0]:
            return None
        costs = np.append(free, _SCALES * time / most_bytes)
        is_slower = self.at(costs) > rival.at(costs)
        if not is_slower.any():
            return None
        first = int(is_slower.argmax())
        low = costs[first - 1 : first]
        high = costs[first : first + 1]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if self.at(middle) > rival.at(middle):
                high = middle
            else:
                low = middle
        return float(high[0])
