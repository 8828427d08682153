"""Seeded traces whose loads change from phase to phase, each in its own way."""

import numpy as np
import pandas as pd

from trimtab.model.loads import Loads, Pes, Phase


def drifting(rng, phases, objects):
    """Each load takes a random walk."""
    return _sizes(rng, objects) * np.exp(rng.normal(0, 0.1, (phases, objects)).cumsum(axis=0))


def bursty(rng, phases, objects):
    """One load in 30 is five times its usual size, for one phase."""
    bursts = np.where(rng.random((phases, objects)) < 1 / 30, 5, 1)
    return _sizes(rng, objects) * bursts * rng.lognormal(0, 0.05, (phases, objects))


def noisy(rng, phases, objects):
    """Lasting sizes under much noise."""
    return _sizes(rng, objects) * rng.lognormal(0, 0.4, (phases, objects))


def noise(rng, phases, objects):
    """Nothing lasts, so nothing can be gained."""
    return rng.lognormal(0, 0.5, (phases, objects))


def steady(rng, phases, objects):
    return _sizes(rng, objects) * rng.lognormal(0, 0.02, (phases, objects))


def travelling(rng, phases, objects):
    """A hot spot crosses neighbouring objects."""
    centre = rng.random() + np.arange(phases)[:, None] / 60
    distance = (np.arange(objects) / objects - centre + 0.5) % 1 - 0.5
    return (1 + 4 * np.exp(-((distance / 0.08) ** 2))) * rng.lognormal(0, 0.05, (phases, objects))


def shifting(rng, phases, objects):
    """All sizes are drawn anew after every eight phases."""
    sizes = np.array([_sizes(rng, objects) for _ in range(phases)])
    return sizes[np.arange(phases) // 8] * rng.lognormal(0, 0.05, (phases, objects))


KINDS = [drifting, bursty, noisy, noise, steady, travelling, shifting]


def _sizes(rng, objects):
    return rng.lognormal(0, 0.6, objects)


def trace(kind, seed, phases=30, objects=192, pes=16):
    """Every PE starts with as many objects."""
    loads = kind(np.random.default_rng(seed), phases, objects)
    names = pd.Index(np.arange(objects).astype(str))
    home = (np.arange(objects) * pes // objects).astype(np.int32)
    machine = Pes.plain(np.arange(pes))
    migratable = np.ones(objects, bool)
    return Loads.of([Phase(number, names, home, load, migratable, machine) for number, load in enumerate(loads)])
