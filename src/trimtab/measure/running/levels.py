"""Choosing the frequency levels of a campaign. Each is tried first, so that one that cannot hold costs seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trimtab.errors import HostError
from trimtab.host.cpufreq import ClampedError
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.settings.plan import Level, LevelTrial, level_name
from trimtab.model.counts import MISSED, TURBO, UNPINNED, falls_short_of_turbo, misses

ATTEMPTS = 3
"""A trial is short, so one miss may be chance."""
SUBSTITUTES = 4
"""How many other frequencies are tried in place of one that does not hold."""


@dataclass(frozen=True)
class Levels:
    held: list[Level]
    base_ghz: float | None = None  # the highest without turbo
    trials: list[LevelTrial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def choose_levels(pinner: Pinner) -> Levels:
    """Return the levels to measure at.

    A listed level must hold. `auto` takes those that do; if none does, the pinner gives up.
    """
    if pinner.method is None:
        return Levels([UNPINNED])
    asked = pinner.settings.frequencies
    with pinner.active():
        trials = _Trials(pinner)
        held = trials.listed(asked) if isinstance(asked, list) else trials.automatic(pinner.settings.levels)
    tried = list(trials.tried.values())
    failures = ", ".join(f"{level_name(trial.level)} {_describe_trial(trial)}" for trial in tried if not trial.holds)
    if not set(held) - {TURBO} and not isinstance(asked, list):
        pinner.give_up(f"no level held in a trial ({failures})")
        return Levels([UNPINNED], trials=tried)
    notes = [f"These levels missed their frequency in a trial, and were left out: {failures}."] if failures else []
    return Levels(list(dict.fromkeys(held)), trials.offered[-1], tried, notes)


def _describe_trial(trial: LevelTrial) -> str:
    place = "" if trial.cpu is None else f" on CPU {trial.cpu}"
    return f"ran at {trial.achieved_ghz:.2f} GHz{place}"


class _Trials:
    def __init__(self, pinner: Pinner) -> None:
        self.pinner = pinner
        self.tried: dict[Level, LevelTrial] = {}
        cpufreq = pinner.cpufreq
        self.has_turbo = False
        ceiling_khz = None
        if pinner.method == "sysfs":
            self.has_turbo = cpufreq.set_turbo(True)
            cpufreq.set_turbo(False)
            ceiling_khz = cpufreq.highest_kept_khz()
        self.offered = [khz / 1e6 for khz in cpufreq.frequencies_khz(ceiling_khz)]

    def automatic(self, count: int) -> list[Level]:
        """Return levels that hold, evenly spread over what is offered, and turbo."""
        last = len(self.offered) - 1
        wanted = [self.offered[round(at * last / (count - 1))] for at in range(count)]
        found = [self._holding_near(ghz) for ghz in wanted]
        held: list[Level] = [ghz for ghz in found if ghz is not None]
        if self.has_turbo and self._try(TURBO).holds:
            held.append(TURBO)
        return held

    def listed(self, asked: Sequence[Level]) -> list[Level]:
        levels = [self._as_offered(level) for level in asked]
        failed = [trial for trial in map(self._try, levels) if not trial.holds]
        if failed:
            raise HostError("; ".join(map(self._refusal, failed)))
        return levels

    def _as_offered(self, level: Level) -> Level:
        if isinstance(level, str):
            if not self.has_turbo:
                raise HostError("cannot run at turbo: this host has no turbo switch that trimtab may write")
            return level
        nearest = min(self.offered, key=lambda ghz: abs(ghz - level))
        if abs(nearest / level - 1) <= 0.01:
            return nearest
        if self.pinner.cpufreq.takes(round(level * 1e6), round(self.offered[-1] * 1e6)):
            return level
        choices = ", ".join(f"{ghz:g}" for ghz in self.offered)
        raise HostError(f"cannot pin {level:g} GHz: without turbo, {self.pinner.cpufreq.driver} offers {choices}")

    def _refusal(self, trial: LevelTrial) -> str:
        name = level_name(trial.level)
        refusal = f"cannot pin the level {name}: in a trial it {MISSED} and {_describe_trial(trial)}, not {name}"
        substitute = None if isinstance(trial.level, str) else self._holding_near(trial.level)
        return refusal if substitute is None else f"{refusal} ({substitute:g} holds)"

    def _holding_near(self, wanted: float) -> float | None:
        """Return `wanted` if it holds, or else a frequency near the one that the host made of it."""
        trial = self._try(wanted)
        if trial.holds:
            return wanted
        achieved_ghz = trial.achieved_ghz or wanted
        others = sorted(set(self.offered) - {wanted}, key=lambda ghz: abs(ghz - achieved_ghz))
        return next((ghz for ghz in others[:SUBSTITUTES] if self._try(ghz).holds), None)

    def _try(self, level: Level) -> LevelTrial:
        if level not in self.tried:
            self.tried[level] = self._run_trial(level)
        return self.tried[level]

    def _run_trial(self, level: Level) -> LevelTrial:
        try:
            launcher = self.pinner.hold(level)
        except ClampedError as error:
            return LevelTrial(level, error.kept_khz / 1e6, holds=False)
        if self.pinner.probe.method.basis != "counted":
            return LevelTrial(level, None, holds=True)
        for cpu in self.pinner.cpus:
            trial = self._count_on(cpu, level, launcher)
            if not trial.holds:
                return replace(trial, cpu=cpu) if len(self.pinner.cpus) > 1 else trial
        return trial

    def _count_on(self, cpu: int, level: Level, launcher: Sequence[str]) -> LevelTrial:
        probe = replace(self.pinner.probe, cpu=cpu)
        for _ in range(ATTEMPTS):
            trial = probe.trial(launcher)
            if trial.complaint:
                raise HostError(f"cannot run at the level {level_name(level)}: {trial.complaint}")
            ghz = trial.counts.achieved_ghz
            missed = falls_short_of_turbo(ghz, self.offered[-1]) if isinstance(level, str) else misses(ghz, level)
            if not missed:
                break
        return LevelTrial(level, None if math.isnan(ghz) else ghz, holds=not missed)
