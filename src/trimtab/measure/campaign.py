"""Running a CPI campaign into the store, one resumable run at a time."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from trimtab.config.base import slug
from trimtab.config.measuring import Cpi
from trimtab.cpi.runs import MISSED, assess
from trimtab.errors import HostError
from trimtab.host import machine, perf, tools
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import alongside, on_cpu, scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.method import BASES, Method, find_method
from trimtab.measure.pinning import Pinner
from trimtab.measure.plan import Run, built_in_command, instructions_name, plan_runs, run_name
from trimtab.measure.records import attempts, campaign_runs, counts_row
from trimtab.measure.store import Record, Shelf, missing_records
from trimtab.progress import progress


def measure_cpi(study: Shelf, settings: Cpi, may_measure: bool = True) -> tuple[Shelf | None, list[str]]:
    """The campaign that answers these settings, measured now if the store lacks one; or why there is none.

    A finished campaign is reused, from whichever host. Only its own host measures again, beside it,
    and only on having gained a better method, such as counters in place of estimates.
    """
    best = _best_finished(study)
    if may_measure and (best is None or best.read("plan")["host"]["name"] == machine.host_name()):
        sysfs = Sysfs.of_host(settings.write_command)
        with exclusive_host(sysfs), scratch_folder() as folder:
            advice = _measure_if_better(study, settings, sysfs, folder)
        best = _best_finished(study)
        if best is None:
            return None, advice
    if best is None:
        raise missing_records(study)
    _refuse_unpinned_levels(best, settings)
    return best, []


def _best_finished(study: Shelf) -> Shelf | None:
    finished = [shelf for shelf in study.shelves() if shelf.has("done")]
    return max(finished, key=lambda shelf: shelf.read("plan")["quality"], default=None)


def _measure_if_better(study: Shelf, settings: Cpi, sysfs: Sysfs, folder: Path) -> list[str]:
    cpu, best = machine.choose_cpu(sysfs, settings.cpu), _best_finished(study)
    method, program = find_method(sysfs, cpu, folder)
    workloads = [*(dict.fromkeys(settings.workloads) if program else ()), *settings.commands]
    if not workloads:
        return method.advice
    try:
        pinner = Pinner(sysfs, cpu, settings)
    except HostError:
        if best is None:
            raise
        return []
    quality = [BASES.index(method.basis), int(pinner.method is not None), len(workloads)]
    if best is None or quality > best.read("plan")["quality"]:
        name = (
            f"{slug(machine.host_name())}-{method.basis}-{'pinned' if pinner.method else 'unpinned'}-{len(workloads)}"
        )
        campaign = _Campaign(Shelf(study.path / name), settings, sysfs, cpu, pinner, program, folder)
        campaign.complete(method, workloads, quality)
    return []


@dataclass(frozen=True)
class _Campaign:
    shelf: Shelf
    settings: Cpi
    sysfs: Sysfs
    cpu: int
    pinner: Pinner
    program: Path | None
    folder: Path

    def complete(self, method: Method, workloads: list[str], quality: list[int]) -> None:
        host = machine.describe(self.sysfs, self.cpu)
        with self.pinner.active():
            if not self.shelf.has("plan"):
                self.shelf.write("plan", self._plan(method, workloads) | {"host": host, "quality": quality})
            plan = self.shelf.read("plan")
            begun = plan["method"]["hardware_events"], plan["host"]["cpu"], plan["workloads_digest"]
            if begun != (method.hardware_events, self.cpu, tools.sources_digest()):
                raise HostError(f"{self.shelf.path} was begun with other events, CPU or built-ins; set a new series")
            with progress("Measuring", len(plan["runs"])) as advance:
                for index, run in enumerate(plan["runs"]):
                    self._finish_run(plan, index, Run(**run))
                    advance(1)
        records = [name for index in range(len(plan["runs"])) for name in attempts(self.shelf, index)]
        self.shelf.write("done", {"records": records})

    def _plan(self, method: Method, workloads: list[str]) -> Record:
        neighbours = machine.neighbours(self.sysfs, self.cpu, self.settings.antagonists)
        obstacles = {
            "antagonist": "" if neighbours and self.program else "it needs a second core and a C compiler",
            "multiplexing": "" if method.basis == "counted" else "it needs hardware counters",
        }
        asked = self.settings.experiments
        notes = [f"The {name} experiment did not run: {obstacles[name]}." for name in asked if obstacles.get(name)]
        notes += [] if self.pinner.method else [f"The frequency was not pinned: {self.pinner.obstacle}."]
        experiments = [name for name in asked if not obstacles.get(name)] or ["sweep"]
        programs = {"perf": "perf", "valgrind": "valgrind", "compiler": tools.compiler()}
        levels = self.pinner.levels()
        return {
            "base_ghz": self.pinner.base_ghz,
            "settings": self.settings.model_dump(mode="json"),
            "method": asdict(method),
            "pinned_by": self.pinner.method,
            "driver": self.pinner.cpufreq.driver,
            "antagonist_cpus": neighbours,
            "tools": {name: tools.version(program) for name, program in programs.items()},
            "workloads_digest": tools.sources_digest(),
            "notes": [*method.advice, *notes],
            "runs": [asdict(run) for run in plan_runs(self.settings, workloads, levels, experiments)],
        }

    def _finish_run(self, plan: Record, index: int, run: Run) -> None:
        own = self.settings.commands.get(run.workload)
        command = (
            own.run if own else built_in_command(self.program, run.workload, self.settings, run.experiment == "twin")
        )
        if plan["method"]["basis"] == "estimated" and not own and not self.shelf.has(instructions_name(run)):
            instructions = tools.count_instructions(command, self.folder, 50 * self.settings.timeout_s)
            self.shelf.write(instructions_name(run), {"command": command[1:], "instructions": instructions})
        for attempt in range(1, self.settings.retries + 2):
            name = run_name(index, attempt)
            if not self.shelf.has(name):
                measured = self._measure(plan, run, command, own.marks_region if own else True)
                self.shelf.write(name, {"run": asdict(run), "attempt": attempt, **measured})
            row = counts_row(self.shelf, plan, self.shelf.read(name))[0]
            if assess(pd.DataFrame([row]))["valid"].iloc[0] if plan["method"]["basis"] == "counted" else row["valid"]:
                return

    def _measure(self, plan: Record, run: Run, command: list[str], marks_region: bool) -> Record:
        method, launcher = Method(**plan["method"]), self.pinner.hold(run.level)
        # Under multiplexing an interval may miss an event altogether, so those runs are counted whole.
        sampled = method.basis == "counted" and run.experiment != "multiplexing"
        hog = built_in_command(self.program, "antagonist", self.settings)
        with ExitStack() as stack:
            cpus = plan["antagonist_cpus"] if run.experiment == "antagonist" else []
            antagonists = [stack.enter_context(alongside(on_cpu(cpu, hog))) for cpu in cpus]
            throttles = machine.throttle_count(self.sysfs, self.cpu)
            interval_ms = self.settings.interval_ms if sampled else None
            events, timeout_s = method.events(run.events), self.settings.timeout_s
            outcome = perf.stat(command, events, self.cpu, timeout_s, marks_region, interval_ms, launcher)
            return asdict(outcome) | {
                "throttled": machine.throttle_count(self.sysfs, self.cpu) > throttles,
                "antagonist_stopped": any(process.poll() is not None for process in antagonists),
            }


def _refuse_unpinned_levels(campaign: Shelf, settings: Cpi) -> None:
    runs = assess(pd.DataFrame(row for row, _ in campaign_runs(campaign)))
    swept = runs[runs["experiment"] == "sweep"] if isinstance(settings.frequencies, list) else runs[:0]
    for level, at_level in swept.groupby("clock_level"):
        missed = at_level["reason"][at_level["reason"].str.startswith(MISSED)]
        if len(missed) and not (at_level["valid"] & at_level["achieved_ghz"].notna()).any():
            raise HostError(
                f"cannot pin the level {level}: {len(missed)} runs missed it and none reached it (one"
                f"{missed.iloc[0].removeprefix(MISSED + ':')}), so the driver, firmware or Slurm ignores the limit. "
                f"The records are in {campaign.path}. Mend the host and set a new series, or leave this level out"
            )
