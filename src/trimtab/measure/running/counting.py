"""One execution of a workload: where it runs, how it is launched and counted, and what it leaves."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from trimtab.errors import TrimtabError
from trimtab.host import perf
from trimtab.host.processes import hand_to_user, scratch_folder
from trimtab.host.switches import Switch
from trimtab.host.usage import usage_in
from trimtab.measure.running.launching import Launching
from trimtab.measure.running.lifecycle import Execution, Service, with_setup_and_cleanup
from trimtab.measure.running.outputs import Outputs
from trimtab.measure.settings.commands import Client
from trimtab.measure.settings.metrics import worth_keeping
from trimtab.measure.settings.programs import Point, Program, Programs
from trimtab.measure.settings.scans import OUT, REPEAT
from trimtab.measure.store.records import RECORDING

_USED = "used-"
_USED_BY_A_RANK = "rank-used-"


@dataclass(frozen=True)
class Counting:
    cpus: Sequence[int]
    timeout_s: float
    launching: Launching
    events: Sequence[str] = ()
    pinning: Sequence[str] = ()
    """What goes before perf, where Slurm holds the frequency."""
    interval_ms: int | None = None
    meter: Switch | None = None
    keep_in: Path | None = None
    """The folder for its outputs and its recording. Without one, it is not recorded."""
    around: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered after the set-up, and left before the clean-up."""

    def program(self, line: Sequence[str], marks_region: bool, keep: Callable[[str], str] | None = None) -> Execution:
        outcome = perf.stat(
            line,
            self.events,
            self.cpus,
            self.timeout_s,
            marks_region=marks_region,
            interval_ms=self.interval_ms,
            launcher=self.pinning,
            meter=self.meter,
            keep=keep,
        )
        return Execution(outcome)

    def command(self, point: Point, repeat: int, client_cpus: Sequence[int], is_warmed: bool = True) -> Execution:
        """Execute a user's command, with its set-up, client and clean-up."""
        with self._folder(point) as folder:
            of_the_run = {OUT: str(folder / OUT), REPEAT: str(repeat)}
            command = point.template.at(point.parameters, of_the_run)
            programs = point.programs(of_the_run)
            outputs = Outputs(command.outputs, folder / OUT, programs.main.folder)

            def execute() -> Execution:
                outputs.note_what_is_there()
                with self.around():
                    if command.client:
                        warmup = command.warmup if is_warmed else 0
                        execution = self._served(programs, command.client, client_cpus, warmup)
                    else:
                        execution = self._launched(point, programs.main, folder)
                if self.keep_in and not execution.failure:
                    return replace(execution, problem=outputs.keep_in(self.keep_in))
                return execution

            return with_setup_and_cleanup(programs, self.timeout_s, execute)

    @contextmanager
    def _folder(self, point: Point) -> Iterator[Path]:
        """Yield the run's own folder. What other nodes must see, or what is kept, lies beside the records."""
        template = point.template
        is_shared = template.outputs or template.record or template.uses(OUT) or point.is_remote
        with scratch_folder(self.launching.shared if is_shared else None) as folder:
            for name in (OUT, RECORDING) if is_shared else ():
                (folder / name).mkdir()
                hand_to_user(folder / name)
            yield folder

    def _served(self, programs: Programs, client: Client, client_cpus: Sequence[int], warmup: int) -> Execution:
        assert programs.client
        service = Service(programs.main, programs.client, programs.ready, client, client_cpus, self.timeout_s)
        with service.up(self.events, self.cpus, self.interval_ms, self.pinning) as server:
            return service.load(server, warmup, self.meter)

    def _launched(self, point: Point, program: Program, folder: Path) -> Execution:
        template = point.template
        program = self.launching.with_launcher(point, program, folder / _USED_BY_A_RANK)
        recording = folder / RECORDING if template.record and self.keep_in else None
        if recording:
            program = self.launching.with_recorder(point, program, recording)
        line = self.launching.with_timer(program, folder / _USED).line
        keep = (lambda printed: worth_keeping(printed, template.metrics)) if template.metrics else None
        outcome = self.program(line, template.marks_region, keep).outcome
        outcome = replace(outcome, command=[word.replace(str(folder), "$RUN") for word in outcome.command])
        whole = usage_in(folder / _USED)
        usage = usage_in(folder / _USED_BY_A_RANK) if point.is_remote else whole
        execution = Execution(replace(outcome, elapsed_s=whole.elapsed_s) if whole else outcome, usage=usage)
        if recording and self.keep_in and not execution.failure:
            try:
                self.launching.finish_recording(point, program, recording)
            except TrimtabError as error:
                return replace(execution, problem=str(error))
            self.keep_in.mkdir(exist_ok=True)
            shutil.move(recording, self.keep_in / RECORDING)
        return execution
