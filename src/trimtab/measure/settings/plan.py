"""The plan of a CPI campaign: its method, its runs, and the command of each."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict

from trimtab.host.energy import EnergySource
from trimtab.measure.settings.build import MeasuredFile
from trimtab.measure.settings.events import ExtraEvent
from trimtab.measure.settings.method import Arrangement, Method
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.recipes import Built
from trimtab.measure.settings.scans import Parameters, point_name
from trimtab.model.counts import TURBO, UNPINNED
from trimtab.model.host import Host

Level = float | str
"""A frequency in GHz, TURBO or UNPINNED."""
PinnedBy = Literal["sysfs", "slurm"]
Experiment = Literal["sweep", "antagonist", "multiplexing", "twin"]

AMOUNTS = {"compute": 300e6, "chase": 3e6, "stream": 100e6, "phased": 50, "service": 1000}
"""Steps, cache lines, phases or requests at scale 1."""
BATCH_BUILT_INS = ("compute", "chase", "stream", "phased")
TWIN_BYTES = 16 << 10
LEAST_FOOTPRINT_MIB = 256
CACHES_IN_A_FOOTPRINT = 4
PROCEDURE = 2
"""Raise it when runs are made in a way that changes their numbers, so that old and new ones are never pooled.

Under 1, that of releases 1 and 2, the timer started late, programs got LC_ALL=C and no input, and the workflow gave
them one thread.
"""


@dataclass(frozen=True)
class PlannedRun:
    experiment: Experiment
    workload: str
    level: Level
    repeat: int
    events: Arrangement = "alone"
    parameters: Parameters = ()

    @property
    def name(self) -> str:
        """Return the workload, with its point of the scan."""
        return point_name(self.workload, self.parameters)

    def is_of(self, size: Parameters) -> bool:
        return set(size) <= set(self.parameters)

    @property
    def requested_ghz(self) -> float:
        """Return the pinned frequency, or NaN at turbo and unpinned."""
        return math.nan if isinstance(self.level, str) else self.level


@dataclass(frozen=True)
class LevelTrial:
    level: Level
    achieved_ghz: float | None  # None without counters
    holds: bool
    cpu: int | None = None  # the one that missed, where there are several


class Quality(NamedTuple):
    """How good a campaign is. Of two with equal settings, the greater is used."""

    basis: int  # the position in BASES
    pinned: int
    workloads: int


class StoredClient(BaseModel):
    model_config = ConfigDict(extra="allow")

    fields: dict[str, int]


class StoredCommand(BaseModel):
    model_config = ConfigDict(extra="allow")

    run: list[str]
    marks_region: bool
    scan: dict[str, list[str]] = {}
    client: StoredClient | None = None
    metrics: dict[str, str] = {}


class StoredSettings(BaseModel):
    """A plan's settings. They have their own model, to open whatever a later release requires of a config."""

    model_config = ConfigDict(extra="allow")

    commands: dict[str, StoredCommand]
    repeats: int
    retries: int
    timeout_s: float
    footprint_mib: int = LEAST_FOOTPRINT_MIB
    """The one that was used, also where the host's cache set it."""


class CampaignPlan(BaseModel):
    """The record `plan`. A field that is added needs a default, for the plans that are stored already."""

    base_ghz: float | None
    settings: StoredSettings
    method: Method
    pinned_by: PinnedBy | None
    driver: str | None
    antagonist_cpus: list[int]
    tools: dict[str, str | None]
    workloads_digest: str
    notes: list[str]
    runs: list[PlannedRun]
    host: Host
    quality: Quality
    trials: list[LevelTrial] = []
    files: list[MeasuredFile] | None = None  # release 1 recorded none
    cpus: list[int] = []
    client_cpus: dict[str, list[int]] = {}
    extra_events: list[ExtraEvent] = []
    energy: EnergySource | None = None
    nodes: str = ""
    """Those of the Slurm job, where ranks ran on them."""
    builds: list[Built] = []
    procedure: int = 1
    """How the runs were made; see PROCEDURE."""

    @property
    def measured_cpus(self) -> list[int]:
        return self.cpus or [self.host.cpu]

    @property
    def labels(self) -> list[str]:
        """Return the parameters of all scans."""
        return list(dict.fromkeys(name for command in self.settings.commands.values() for name in command.scan))

    def extra_events_of(self, run: PlannedRun) -> list[ExtraEvent]:
        return self.extra_events if run.experiment in ("sweep", "antagonist") else []


def level_name(level: Level) -> str:
    return level if isinstance(level, str) else f"{level:g}"


def plan_runs(
    settings: Campaign, workloads: Sequence[str], levels: Sequence[Level], experiments: Sequence[str]
) -> list[PlannedRun]:
    """Return all runs, shuffled so that drift such as warming up falls on every combination alike."""
    repeats = range(1, settings.repeats + 1)
    batch = [name for name in workloads if name in BATCH_BUILT_INS and name not in settings.commands]
    runs = []
    if "sweep" in experiments or "antagonist" in experiments:
        runs += [PlannedRun("sweep", *combination) for combination in product(workloads, levels, repeats)]
    if "antagonist" in experiments:
        runs += [PlannedRun("antagonist", *combination) for combination in product(workloads, levels, repeats)]
    if runs and list(levels) == [UNPINNED]:
        runs += [PlannedRun("twin", name, UNPINNED, repeat) for name, repeat in product(batch, repeats)]
    if "multiplexing" in experiments:
        steady = [level for level in levels if level != TURBO] or levels
        names = dict.fromkeys([*workloads, "phased"] if batch else workloads)
        combinations = product(names, repeats, get_args(Arrangement))
        runs += [PlannedRun("multiplexing", name, steady[-1], repeat, events) for name, repeat, events in combinations]
    runs = [replace(run, parameters=point) for run in runs for point in _scan_points(settings, run.workload)]
    random.Random(settings.seed).shuffle(runs)
    return runs


def _scan_points(settings: Campaign, workload: str) -> list[Parameters]:
    return settings.commands[workload].points() if workload in settings.commands else [()]


def footprint_for(settings: Campaign, cache_mib: float) -> int:
    """Return the footprint in MiB. By default it is too large for the cache, if anything walks it."""
    is_walked = (
        set(settings.built_ins) - {"compute"}
        or settings.has_a_hog
        or (settings.built_ins and "multiplexing" in settings.experiments)
    )
    beyond_the_cache = math.ceil(CACHES_IN_A_FOOTPRINT * cache_mib) if is_walked else 0
    return settings.footprint_mib or max(LEAST_FOOTPRINT_MIB, beyond_the_cache)


def built_in_command(
    program: Path | None, name: str, settings: Campaign, footprint_mib: int, twin: bool = False
) -> list[str]:
    amount = max(1, round(AMOUNTS.get(name, 0) * settings.scale))
    footprint = TWIN_BYTES if twin else footprint_mib << 20
    return [str(program), name, str(amount), str(footprint), str(settings.request_rate_per_s)]


def run_name(index: int, attempt: int) -> str:
    return f"run-{index:05d}-{attempt}"


def instructions_name(run: PlannedRun) -> str:
    return f"instructions-{run.workload}-twin" if run.experiment == "twin" else f"instructions-{run.workload}"
