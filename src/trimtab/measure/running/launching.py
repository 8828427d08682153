"""What goes around a user's program: the launcher of its ranks, the recorder, and the timer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab.errors import HostError
from trimtab.host import launchers, rank_tracer, tools
from trimtab.host.processes import log_of_touches, scratch_folder
from trimtab.measure.settings.opened import Opened
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import Point, Program, every_point

if TYPE_CHECKING:  # the recorder is slow to import, and few campaigns need it
    from trimtab.recorder.build import Build

_RUNNING = ".running"


@dataclass(frozen=True)
class Launching:
    shared: Path
    """A scratch folder that every node sees."""
    timer: Path | None
    """None without a C compiler."""
    launchers: dict[str, list[str]] = field(default_factory=dict)
    recorders: dict[str, "Build"] = field(default_factory=dict)
    """Both by point."""

    def with_timer(self, program: Program, prefix: Path) -> Program:
        return replace(program, words=[str(self.timer), str(prefix), *program.words]) if self.timer else program

    def with_launcher(self, point: Point, program: Program, prefix: Path) -> Program:
        """Ranks on other nodes are no children of ours, so each gets a timer of its own."""
        if not (launcher := self.launchers.get(point.name, program.launcher)):
            return program
        rank = self.with_timer(program, prefix) if point.is_remote else program
        log = log_of_touches()
        tracer = rank_tracer.before_a_rank(log) if log and point.is_started_by_srun else []
        return replace(program, words=[*launcher, *tracer, *rank.words])

    def with_recorder(self, point: Point, program: Program, folder: Path) -> Program:
        from trimtab.recorder.launch import with_the_recorder

        words, variables = with_the_recorder(program.words, self.recorders[point.name], folder, program.env)
        return replace(program, words=words, env={**program.env, **variables})

    def finish_recording(self, point: Point, program: Program, folder: Path) -> None:
        from trimtab.recorder.launch import Ended
        from trimtab.recorder.run import finish_recording

        finish_recording(program.runnable_words, self.recorders[point.name], folder, Ended(0, None))

    def refuse_another_mpi(self, point: Point, opened: Opened) -> None:
        """Raise if a script has started a program whose MPI is not the launcher's."""
        launcher = self.launchers.get(point.name)
        used = launchers.family_of_libraries(opened.files)
        if launcher and used and (advice := launchers.instead_of(launcher, used)):
            raise HostError(
                f"{point.name} uses {used}, and `{' '.join(launcher)}` is for another MPI, so each rank would run by "
                f"itself. {advice}. Nothing was measured"
            )


@contextmanager
def launching(settings: Campaign, store: Path) -> Iterator[Launching]:
    points = list(every_point(settings))
    if not points:
        yield Launching(store, None)
        return
    (store / _RUNNING).mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder((store / _RUNNING).absolute()) as shared, scratch_folder() as local:
            timer = None
            with suppress(HostError):  # the probe has said that there is no compiler
                timer = tools.build("timer", shared if any(point.is_remote for point in points) else local)
            ranked = [point for point in points if point.template.ranks and not point.template.launcher]
            recorded = [point for point in points if point.template.record]
            yield Launching(shared, timer, {point.name: _launcher(point) for point in ranked}, _recorders(recorded))
    finally:
        with suppress(OSError):  # another campaign is using it
            (store / _RUNNING).rmdir()


def _launcher(point: Point) -> list[str]:
    size = point.template.size_at(point.parameters)
    try:
        programs = point.programs().main.runnable_words
        return launchers.launcher_of(programs, size["ranks"], size.get("nodes"), size.get("threads", 1))
    except HostError as error:
        raise HostError(f"{point.name} cannot start: {error}. Nothing was measured") from None


def _recorders(points: list[Point]) -> dict[str, "Build"]:
    if not points:
        return {}
    from trimtab.recorder import build
    from trimtab.recorder.launch import refuse_what_cannot_be_recorded

    programs = {point.name: tuple(point.programs().main.runnable_words) for point in points}
    for words in set(programs.values()):
        refuse_what_cannot_be_recorded(words)
    return dict.fromkeys(programs, build.built(build.compilers(programs[points[0].name])))
