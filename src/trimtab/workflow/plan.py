"""The config as the rules see it: their targets, inputs and params.

Snakemake goes by time stamps, and results must follow content. So each job has a trigger file among its inputs.
Where the job's provenance no longer holds, the plan rewrites that file; where it holds, the file counts as ancient.
A dry run leaves the triggers and the outputs as they are, and gives such a job a stand-in for its trigger.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable
from copy import deepcopy
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from snakemake.io import ancient, flag, local

from trimtab.config.patterns import expanded
from trimtab.config.root import Config
from trimtab.errors import InputError, OutdatedError, TrimtabError
from trimtab.measure.running.building import why_to_build
from trimtab.measure.settings.variables import keep_users_variables
from trimtab.measure.store.campaigns import measure_again
from trimtab.storage.checksums import digest, stamp_of
from trimtab.studies import all_studies
from trimtab.support.masking import hand_over
from trimtab.support.names import listed
from trimtab.workflow.bundle import CHECKSUMS, FOLDER_MARK, LOCAL_CONFIG, STATE
from trimtab.workflow.console import messages as console
from trimtab.workflow.freshness import records
from trimtab.workflow.freshness.code import job_digest
from trimtab.workflow.freshness.leftovers import left_over
from trimtab.workflow.freshness.provenance import refuse_outdated, user_files_in, why_stale
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import Layout, located
from trimtab.workflow.makers import Measurements, OwnRules
from trimtab.workflow.sources import check_inputs, load_config

RUN_JOB = "{resources.python:q} -m trimtab.workflow.job {params.job[0]:q} 2>&1 | tee {log:q}"
"""The command of every rule."""
_UNREACHED_JOBS_A_SECOND = 100
"""Snakemake's default limit."""
WRITES = "trimtab_writes"
"""The flag of a receipt among a job's inputs, with the job's sources that its measurement may write."""
_DRY_TRIGGER = STATE / "triggers" / "dry-run"
_MOST_NAMED = 8
_MEASURING_TOOLS = ("perf", "cc", "gcc", "clang", "valgrind")
InputFunction = Callable[[Any], list[Any]]


def _stop(error: TrimtabError) -> NoReturn:
    """Report an error and exit, since Snakemake would bury an exception in a traceback."""
    if not console.keep(str(error), error.exit_status):
        print(f"trimtab: {error}", file=sys.stderr)
    raise SystemExit(error.exit_status) from None


class WorkflowPlan:
    latest: ClassVar["WorkflowPlan | None"] = None
    """The latest plan, for `trimtab run`, in whose process Snakemake reads the Snakefile."""
    on_start: ClassVar[Callable[[], None]] = staticmethod(lambda: None)
    """A function to call when jobs begin to run."""

    def __init__(self, workflow: Any, given: dict[str, Any]) -> None:
        self.workflow = workflow
        keep_users_variables()
        self.is_module = not workflow.modifier.is_main_snakefile()
        self._given = deepcopy(given)
        results = Path(workflow.modifier.path_modifier.replace_prefix("results/", "output"))
        try:
            self.config, base = self._config()
        except InputError as error:
            _stop(error)
        self.layout = Layout(base, results)
        hand_over()
        self.jobs = jobs_of(self.config, self.layout)
        self._measurements = Measurements(self.jobs.values() if self.config.measure else [])
        self._receipts_at_start = self._receipt_stamps()
        self._has_checked_inputs = False
        self.tools = [name for name in _MEASURING_TOOLS if shutil.which(name)]
        self._is_stale: dict[Path, bool] = {}
        self._will_run: dict[Path, bool] = {}
        self._checksum_of = cache(CHECKSUMS.of)
        if workflow.is_main_process:
            records.note_the_start()
            self._create_triggers()
        if workflow.is_main_process and not self.is_module:
            self._announce()
        WorkflowPlan.latest = self

    def _config(self) -> tuple[Config, Path]:
        if self.is_module:
            return Config.checked(expanded(self._given, Path.cwd()), "the module's config"), Path.cwd()
        files = [Path(file) for file in self.workflow.overwrite_configfiles or self.workflow.configfiles]
        return load_config(files, self.workflow.config_settings.config)

    @cached_property
    def _own_rules(self) -> OwnRules:
        return OwnRules(self.workflow.rules, self.layout.results)

    def _will_be_made(self, path: Path) -> bool:
        return bool(self._own_rules.making(path) or self._measurements.writing(path))

    def _check_inputs(self) -> None:
        """It waits for the first job, since the user's own rules may come after ours."""
        if self.workflow.is_main_process and not self._has_checked_inputs:
            self._has_checked_inputs = True
            try:
                check_inputs(self.config, self.layout, self._will_be_made)
            except InputError as error:
                _stop(error)

    def _create_triggers(self) -> None:
        """Create the missing triggers all at once, since Snakemake lists their folder only once."""
        for trigger in [_DRY_TRIGGER, *map(_trigger_of, self.jobs.values())]:
            if not trigger.exists():
                trigger.parent.mkdir(parents=True, exist_ok=True)
                trigger.touch()

    def _announce(self) -> None:
        if self.layout.base != Path.cwd():
            console.say(f"There is no {LOCAL_CONFIG} in this folder, so this runs the example.")
        if outputs := left_over(self.layout, self.jobs):
            names = listed([str(output) for output in outputs], _MOST_NAMED)
            console.say(f"The config no longer asks for {names}. `trimtab clean` removes them.")

    @property
    def may_measure(self) -> bool:
        return self.config.measure and not records.is_measuring_forbidden()

    def target(self, name: str) -> InputFunction:
        """Return the input function of a target: the chapters of the studies that belong to it."""

        def chapters(wildcards: Any) -> list[Any]:
            found = [self.layout.chapter(key, title) for key, title in self.config.results(name)]
            if not found:
                console.say(f"The config lists no {name} study, so that target has nothing to do.")
            return [local(str(path)) for path in found]

        return chapters

    def figures(self) -> list[Any]:
        steps = ("chapter", "paper_figure", "paper_table")
        return [local(str(job.output)) for job in self.jobs.values() if job.step in steps]

    def without_measuring(self, wildcards: Any) -> list[Any]:
        """Forbid measuring, and return the input of `regenerate`. Snakemake asks for it before any job runs."""
        records.forbid_measuring()
        return [local(str(output)) for output in self.jobs[self.layout.page].outputs]

    def measuring_again(self, wildcards: Any) -> list[Any]:
        """Set the stored campaigns aside, and return the input of `remeasure`."""
        measure_again()
        return [local(str(output)) for output in self.jobs[self.layout.page].outputs]

    def job(self, pattern: str, wildcards: Any) -> WorkflowJob:
        output = self.layout.results / Path(pattern.format_map(dict(wildcards.items()))).relative_to("results")
        if output not in self.jobs:
            raise InputError(f"the config asks for no {output}")
        return self.jobs[output]

    def inputs(self, pattern: str, measures: bool | None = None) -> InputFunction:
        """Return the input function of the rule with this output. `measures` tells apart the two rules of receipts."""

        def files(wildcards: Any) -> list[Any]:
            if measures is not None and measures != self.may_measure:
                return [local(str(STATE / "the other rule applies"))]
            self._check_inputs()
            job = self.job(pattern, wildcards)
            if self.workflow.is_main_process and not self._runs_no_job and not self.workflow.local_exec:
                records.measure_by_size()
            if self.workflow.is_main_process and self._needs_to_run(job):
                self._refuse_to_delete_user_files(job)
            trigger = local(str(self._trigger_in_use(job)))
            upstream = [local(str(path)) for path in job.upstream]
            return [trigger if self._is_stale.get(job.output) else ancient(trigger), *upstream, *self._sources(job)]

        return files

    @property
    def _runs_no_job(self) -> bool:
        """Options such as --dag and --summary choose no executor."""
        return self.workflow.executor_plugin is None or self.workflow.dryrun

    def _trigger_in_use(self, job: WorkflowJob) -> Path:
        return _DRY_TRIGGER if self._is_stale.get(job.output) and self._runs_no_job else _trigger_of(job)

    def _sources(self, job: WorkflowJob) -> list[Any]:
        """Return the user's files as inputs. For one that a measurement may write, that job's receipt stands in."""
        writers = self._writers(job)
        written = {path for paths in writers.values() for path in paths}
        settled = [
            path for path in map(located, job.sources) if path not in written and not self._own_rules.making(path)
        ]
        return [
            *(flag(local(str(receipt)), WRITES, paths) for receipt, paths in writers.items()),
            *(local(name) for name in self._made_by_own_rules(job) if _can_be_an_input(name)),
            *(ancient(local(name)) for name in map(str, settled) if _can_be_an_input(name)),
        ]

    def _writers(self, job: WorkflowJob) -> dict[Path, list[Path]]:
        """Return the receipts of the measurements that must come first, each with the sources that it may write."""
        writers: dict[Path, list[Path]] = {}
        for path in map(located, job.sources):
            # A command that names what a rule makes takes it as an input.
            for receipt in [] if self._own_rules.making(path) else self._measurements.writing(path):
                writers.setdefault(receipt, []).append(path)
        return writers

    def _made_by_own_rules(self, job: WorkflowJob) -> list[str]:
        made = [name for source in job.sources for name in self._own_rules.making(located(source))]
        return made + (self._own_rules.making_for(job) if self.may_measure else [])

    def _needs_to_run(self, job: WorkflowJob) -> bool:
        if job.output not in self._will_run:
            is_stale = self._set_trigger(job)
            self._is_stale[job.output] = is_stale
            upstream = [self._needs_to_run(self.jobs[path]) for path in [*job.upstream, *self._writers(job)]]
            # Whether a user's rule runs is for Snakemake to say, so it may.
            self._will_run[job.output] = is_stale or any(upstream) or bool(self._made_by_own_rules(job))
        return self._will_run[job.output]

    def _set_trigger(self, job: WorkflowJob) -> bool:
        reason = self._why_stale(job)
        trigger = _DRY_TRIGGER if self._runs_no_job else _trigger_of(job)
        if reason:
            trigger.write_text(f"{job.output}: {reason} ({time.time_ns()})\n", errors="backslashreplace")
        if not self._runs_no_job:
            _date_back(trigger, job, is_stale=reason is not None)
        is_settled = not reason and job.step == "records" and not self._made_by_own_rules(job)
        if is_settled and (sentence := records.reuse_by(job)):
            console.say(sentence)
        return reason is not None

    def _why_stale(self, job: WorkflowJob) -> str | None:
        reason = why_stale(job, self.layout, self._checksum_of)
        if reason is None and job.step == "records":
            return records.why_another_receipt(job, self.may_measure)
        if reason is None and job.step == "build" and self.may_measure:
            return why_to_build(records.recipe_of(job)[0], CHECKSUMS)
        return reason

    def _refuse_to_delete_user_files(self, job: WorkflowJob) -> None:
        for file in user_files_in(job.output, self.layout):
            _stop(InputError(f"{file}: trimtab did not write this, and Snakemake would delete it; move it elsewhere"))

    def request(self, wildcards: Any, output: Any) -> tuple[str, str]:
        """Return the path of the job's request, and its trigger's checksum, which counts whatever an output's time."""
        job = self.jobs[Path(output[0])]
        may_measure = self.config.measure or job.step not in ("build", "records")
        request = Request(job=job, job_digest=job_digest(job), layout=self.layout, may_measure=may_measure)
        text = request.model_dump_json(indent=1)
        path = STATE / "requests" / f"{digest(text)[:16]}.json"
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        return str(path), digest(_trigger_of(job).read_text())[:8]

    def _receipt_stamps(self) -> list[object]:
        return [stamp_of(self.layout.provenance(job.output)) for job in self.jobs.values() if job.step == "records"]

    def lift_needless_rate_limit(self) -> None:
        """Drop a limit on jobs a second that a local run never reaches. Its timers keep waking the scheduler."""
        limiter = self.workflow.scheduler.job_rate_limiter
        if limiter and limiter.max_jobs / limiter.timespan >= _UNREACHED_JOBS_A_SECOND:
            self.workflow.scheduler.job_rate_limiter = None

    def refuse_outdated_results(self) -> None:
        """Fail a run whose measurements wrote a trace that their commands do not name, whatever its targets."""
        if self._receipt_stamps() == self._receipts_at_start:
            return
        outputs = [Path(output) for job in self.workflow.dag.jobs for output in job.output]
        asked = [self.jobs[output] for output in outputs if output in self.jobs]
        try:
            refuse_outdated(asked, self.layout)
            if any(job.sources for job in asked) and self._config()[0].patterns != self.config.patterns:
                raise OutdatedError("the files that a pattern matches changed during this run; run again")
        except TrimtabError as error:
            _stop(error)

    def captions(self, wildcards: Any) -> dict[str, str]:
        return _all_captions()

    def page_was_asked_for(self) -> bool:
        return self.layout.page in self._will_run

    def chapters_asked_for(self) -> list[Path]:
        """Return the requested chapters that are up to date. An option such as --until may have left others stale."""
        self._checksum_of = cache(CHECKSUMS.of)
        asked = [job for job in self.jobs.values() if job.step == "chapter" and job.output in self._will_run]
        return [job.output for job in asked if self._is_current(job)]

    def _is_current(self, job: WorkflowJob) -> bool:
        return not self._why_stale(job) and all(self._is_current(self.jobs[path]) for path in job.upstream)

    def is_up_to_date(self) -> bool:
        self._checksum_of = cache(CHECKSUMS.of)
        return not any(map(self._why_stale, self.jobs.values()))


def _trigger_of(job: WorkflowJob) -> Path:
    return STATE / "triggers" / digest(str(job.output))[:16]


def _can_be_an_input(name: str) -> bool:
    """Snakemake would read braces as wildcards."""
    return not {"{", "}"} & set(name) and not _is_dated_ahead(Path(name))


def _is_dated_ahead(path: Path) -> bool:
    """Return whether a file's time is in the future. Snakemake fails a job whose output is older than an input."""
    return path.exists() and path.stat().st_mtime > time.time()


def _date_back(trigger: Path, job: WorkflowJob, is_stale: bool) -> None:
    """Make stale outputs older than their trigger, in case Snakemake has lost its record of the params."""
    outputs = [path for path in [*job.outputs, job.output / FOLDER_MARK] if path.exists()]
    for path in filter(_is_dated_ahead, [trigger, *outputs]):
        os.utime(path)
    if is_stale:
        earlier = trigger.stat().st_mtime - 1
        for path in outputs:
            os.utime(path, (earlier, earlier))


@cache
def _all_captions() -> dict[str, str]:
    return {name: caption for study in all_studies() for name, caption in study.captions().items()}
