"""One decision after each phase."""

import numpy as np

from trimtab.balancers.balancer import Observed
from trimtab.balancers.strategies.auto.descent import descend
from trimtab.balancers.strategies.auto.outlook import History
from trimtab.model.arrays import Ints

LEAST_PRICE = 0.01

class Auto:
    def __init__(self) -> None:
        self.history = History()

    def place(self, seen: Observed, allowed: int | None) -> Ints:
        self.history.add(seen)
        outlook = self.history.outlook(seen)
        problem = outlook.problem
        if outlook.horizon == 0 or not problem.work.any():
            return problem.home
        price = seen.migration_costs[seen.live] / outlook.horizon + LEAST_PRICE * problem.work.mean() / len(problem.pes)
        return descend(outlook, price, len(price) if allowed is None else allowed)
