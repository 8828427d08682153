"""A run of each of the user's workloads before the campaign. It is not timed, and shows what the workload opens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host.processes import following, scratch_folder
from trimtab.host.tracer import Touch, read_log
from trimtab.measure.running.counting import Counting
from trimtab.measure.running.launching import Launching
from trimtab.measure.running.lifecycle import disturbing
from trimtab.measure.running.placement import CpuRoles
from trimtab.measure.settings.opened import opened_by, written_by
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import ANTAGONIST, Point, every_point, programs_by_point
from trimtab.measure.settings.scans import REPEAT
from trimtab.measure.store.rehearsals import Rehearsal
from trimtab.storage.checksums import Checksums
from trimtab.support.progress import progress_by_run


@dataclass
class _Seen:
    touches: list[Touch] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    follows_srun: bool = False

    @contextmanager
    def following(self) -> Iterator[None]:
        with scratch_folder() as folder:
            with following(folder / "log"):
                yield
            self.touches, obstacle = read_log(folder / "log")
        if obstacle:
            self.gaps.append(f"the files that it opens, since {obstacle}")


def rehearse(
    settings: Campaign,
    placement: CpuRoles,
    launching: Launching,
    known: Sequence[Rehearsal],
    own_folders: Sequence[Path],
    checksums: Checksums,
) -> list[Rehearsal]:
    """Rehearse what is not `known`. A set-up, server or antagonist that fails does so before the host is touched."""
    done = {rehearsal.workload: rehearsal for rehearsal in known}
    points = [point for point in every_point(settings) if point.name not in done]
    seen = {}
    try:
        with progress_by_run("Rehearsing", len(points)) as advance:
            for point in points:
                counting = Counting(placement.measured, settings.timeout_s, launching)
                seen[point.name] = _workload(point, counting, placement.clients.get(point.workload, []))
                advance(1)
        if settings.antagonist and ANTAGONIST not in done:
            seen[ANTAGONIST] = _Seen()
            with seen[ANTAGONIST].following(), disturbing(settings.antagonist, placement.antagonist):
                pass
    except HostError as error:
        raise HostError(f"{str(error).removesuffix('.')}. Nothing was measured") from None
    written = written_by(touch for own in seen.values() for touch in own.touches)
    programs = programs_by_point(settings)
    for name, own in seen.items():
        ignored = [Path(program.from_here(path)).expanduser() for program in programs[name] for path in program.ignore]
        opened = opened_by(own.touches, written, [*own_folders, *ignored], checksums, own.follows_srun)
        opened.gaps += own.gaps
        done[name] = Rehearsal.of(name, programs[name], opened)
    for point in points:
        launching.refuse_another_mpi(point, done[point.name].opened)
    return [done[name] for name in programs]


def _workload(point: Point, counting: Counting, client_cpus: Sequence[int]) -> _Seen:
    """Follow as much of a run as works. A followed program gains no rights, so sudo in a set-up fails."""
    seen = _Seen(follows_srun=point.is_started_by_srun)
    try:
        with seen.following():
            execution = counting.command(point, 1, client_cpus, is_warmed=False)
    except HostError:
        if not point.template.setup and not point.template.cleanup:
            raise
        execution = replace(counting, around=seen.following).command(point, 1, client_cpus, is_warmed=False)
        seen.gaps.append("the files of its set-up and clean-up, which fail when they are followed")
    if seen.follows_srun:
        seen.gaps.append("the files that only ranks on other nodes open")
    if point.template.uses(REPEAT):
        seen.gaps.append("the files that only later repeats open, unless they are arguments")
    if execution.failure:
        seen.gaps.append(f"the files that it opens late, since its rehearsal failed ({execution.failure})")
    return seen
