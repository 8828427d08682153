"""The runs of a CPI campaign, and the command of each."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from trimtab.config.measuring import Cpi
from trimtab.measure.pinning import TURBO, UNPINNED, Level

AMOUNTS = {"compute": 300e6, "chase": 3e6, "stream": 100e6, "phased": 50, "service": 1000}
"""Steps, cache lines, phases or requests at scale 1."""
BATCH_BUILT_INS = ("compute", "chase", "stream", "phased")
TWIN_BYTES = 16 << 10


@dataclass(frozen=True)
class Run:
    experiment: str
    workload: str
    level: Level
    repeat: int
    events: str = "alone"


def plan_runs(
    settings: Cpi, workloads: Sequence[str], levels: Sequence[Level], experiments: Sequence[str]
) -> list[Run]:
    """Shuffled, so that drift such as warming up falls on every combination alike."""
    repeats, runs = range(1, settings.repeats + 1), []
    for experiment in ("sweep", "antagonist"):
        if experiment in experiments or (experiment == "sweep" and "antagonist" in experiments):
            runs += [Run(experiment, *combination) for combination in product(workloads, levels, repeats)]
    built_ins = [name for name in workloads if name in BATCH_BUILT_INS]
    if runs and list(levels) == [UNPINNED]:
        runs += [Run("twin", name, UNPINNED, repeat) for name, repeat in product(built_ins, repeats)]
    if "multiplexing" in experiments:
        level = [level for level in levels if level != TURBO or len(levels) == 1][-1]
        names = dict.fromkeys([*workloads, *["phased"] * bool(built_ins)])
        combinations = product(names, repeats, ("alone", "grouped", "ungrouped"))
        runs += [Run("multiplexing", name, level, repeat, events) for name, repeat, events in combinations]
    random.Random(settings.seed).shuffle(runs)
    return runs


def built_in_command(program: Path | None, name: str, settings: Cpi, twin: bool = False) -> list[str]:
    amount = max(1, round(AMOUNTS.get(name, 0) * settings.scale))
    footprint = TWIN_BYTES if twin else settings.footprint_mib << 20
    return [str(program), name, str(amount), str(footprint), str(settings.request_rate_per_s)]


def run_name(index: int, attempt: int) -> str:
    return f"run-{index:05d}-{attempt}"


def instructions_name(run: Run) -> str:
    return f"instructions-{run.workload}" + "-twin" * (run.experiment == "twin")
