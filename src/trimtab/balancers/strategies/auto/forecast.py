"""The next value of each of many series, such as objects' loads, from a blend that is fitted to all of them."""

from itertools import product

import numpy as np

from trimtab.balancers.balancer import ABSENT
from trimtab.model.arrays import Floats, Ints

RETAINED = 0.8
"""The weight that all earlier evidence keeps when a phase is added, so about five phases count."""
LONG_MEAN_PHASES = 16
"""The long mean is a plain one up to this many phases, and then forgets at that pace."""
FIRST_WEIGHTS = np.array([0.5, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0])
"""The blend before there is any evidence, in the order of `_guesses`."""
FIRST_WEIGHTS_WORTH = 0.5
"""They count as this many observed values, which steadies a fit to few series."""


class Forecaster:
    """Forecasts many series. The past is scaled to the latest phase, since common growth changes no placement."""

    def __init__(self) -> None:
        self.recent = np.empty((3, 0))  # the latest first
        self.short_mean = np.empty(0)
        self.long_mean = np.empty(0)
        self.age = np.empty(0)
        self.forecast: Floats = np.empty(0)
        self.errors: Floats = np.empty(0)  # of the last forecast; empty until one has been checked
        self.products = np.zeros((len(FIRST_WEIGHTS), len(FIRST_WEIGHTS)))
        self.matches = np.zeros(len(FIRST_WEIGHTS))

    def observe(self, values: Floats, earlier: Ints) -> None:
        """Learn from a phase's values. `earlier` has each series' position in the last call, or ABSENT."""
        is_known = earlier != ABSENT
        known = earlier[is_known]
        before = self.recent[0, known].sum()
        growth = values[is_known].sum() / before if before > 0 else 1.0

        def carried(past: Floats, otherwise: Floats | float) -> Floats:
            """Return past values in the order and at the scale of `values`; a new series gets `otherwise`."""
            result = np.broadcast_to(otherwise, (*past.shape[:-1], len(values))).copy()
            result[..., is_known] = past[..., known] * growth
            return result

        if len(known):
            self._weigh(self._guesses()[:, known] * growth, values[is_known])
        self.errors = values - carried(self.forecast, values) if len(self.age) else np.empty(0)
        age = np.ones(len(values))
        age[is_known] += self.age[known]
        self.age = age
        self.recent = np.vstack([values, carried(self.recent[:-1], values)])
        self.short_mean = (carried(self.short_mean, values) + values) / 2
        long_mean = carried(self.long_mean, values)
        self.long_mean = long_mean + (values - long_mean) / np.minimum(age, LONG_MEAN_PHASES)
        self.forecast = self._blend(values)

    def _guesses(self) -> Floats:
        """Return seven guesses at each series' next value.

        The last value suits a drift, the one before it an alternation, the median and least bursts, a mean noise.
        """
        last, before_last, _ = self.recent
        least = self.recent.min(axis=0)
        median = np.median(self.recent, axis=0)
        trend = 2 * last - before_last
        return np.array([last, before_last, median, self.short_mean, self.long_mean, least, trend])

    def _weigh(self, guesses: Floats, values: Floats) -> None:
        """Add a phase to the sums of a least-squares fit. Each phase counts alike, however wild it is."""
        guesses = guesses - guesses.mean(axis=1, keepdims=True)
        values = values - values.mean()
        scale = np.mean(guesses**2) + np.mean(values**2)
        if scale > 0:
            self.products = RETAINED * self.products + guesses @ guesses.T / scale
            self.matches = RETAINED * self.matches + guesses @ values / scale

    def _blend(self, values: Floats) -> Floats:
        """Blend the guesses. Weights that sum to less than 1 draw all series towards their mean, as suits noise."""
        if not len(values):
            return values
        guesses = self._guesses()
        prior = FIRST_WEIGHTS_WORTH * np.eye(len(FIRST_WEIGHTS))
        weights = _fit(self.products + prior, self.matches + prior @ FIRST_WEIGHTS)
        deviations = weights @ (guesses - guesses.mean(axis=1, keepdims=True))
        return np.maximum(values.mean() + deviations, 0)


def _fit(products: Floats, matches: Floats) -> Floats:
    """Solve least squares with no weight below 0. There are few guesses, so every subset of them is tried."""
    count = len(matches)
    is_used = np.array(list(product([False, True], repeat=count)))
    systems = np.where(is_used[:, :, None] & is_used[:, None, :], products, np.eye(count))
    weights = np.linalg.solve(systems, np.where(is_used, matches, 0)[:, :, None])[:, :, 0]
    allowed = weights[(weights >= 0).all(axis=1)]
    return allowed[np.argmax(allowed @ matches)]  # the squared error falls by this product
