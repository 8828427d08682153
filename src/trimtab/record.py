"""From a command to its answer: record the MPI program, analyse the recording, and test the answer by reruns."""

import random
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from trimtab.errors import TrimtabError
from trimtab.execute import Inputs, Places, execute
from trimtab.model.result import Result
from trimtab.model.trace import Experiment
from trimtab.readers.recording import folder as layout
from trimtab.readers.recording.index import write_index
from trimtab.readers.recording.job import rank_name
from trimtab.recorder import build
from trimtab.recorder.launch import refuse_what_cannot_be_recorded
from trimtab.recorder.run import RepeatedInput, record_run
from trimtab.storage.folders import new_numbered_folder
from trimtab.storage.results import write_result
from trimtab.studies import study_named
from trimtab.studies.imbalance.causes.verdict import confirm
from trimtab.studies.imbalance.options import Imbalance
from trimtab.studies.imbalance.run import run_in
from trimtab.studies.needs import TaskTrace, Threads
from trimtab.support.masking import hidden, redacted

_OUTPUT = "output.txt"


@dataclass(frozen=True)
class Recorded:
    result: Result
    exit_status: int


def record(
    command: Sequence[str], out: Path, mpicc: str | None, stretch: Mapping[int, float], most_repeats: int
) -> Recorded:
    """Write the records and the result to `out`. With `most_repeats` above 0, confirm the answer."""
    hidden(command)  # so that its secrets are known in its output and in messages
    recorder = build.built(build.compilers(command, mpicc))
    refuse_what_cannot_be_recorded(command)
    folder = new_numbered_folder(out / layout.RECORDS, layout.RUN_PREFIX)
    standard_input = RepeatedInput()
    with standard_input.first() if most_repeats else nullcontext() as stdin:
        status = record_run(command, recorder, folder, stretch, stdin).exit_status
    try:
        for job in layout.jobs_in(folder):
            write_index(job)
        result = _analysed(folder)
        write_result(result, out, [folder])
        if most_repeats:
            reruns = _Reruns(command, recorder, folder, stretch, standard_input)
            result = (
                reruns.confirmed(result, most_repeats) if not status else _unconfirmed(result, "the command failed")
            )
            write_result(result, out, [folder])
    except (TrimtabError, OSError) as error:
        again = f"`trimtab imbalance {folder} --out ELSEWHERE` analyses it again"
        failure = TrimtabError(f"{str(error).rstrip('.')}. The recording is kept: {again}")
        failure.exit_status = status or failure.exit_status
        raise failure from None
    return Recorded(result, status)


@contextmanager
def _redacting_into(file: Path) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as output, file.open("w", encoding="utf-8") as kept:
        try:
            yield output
        finally:
            output.seek(0)
            while lines := output.readlines(1 << 16):
                kept.write(redacted(b"".join(lines).decode(errors="replace")))


def _analysed(folder: Path) -> Result:
    return execute(study_named("imbalance"), Imbalance(trace=str(folder)))


def _unconfirmed(result: Result, reason: str) -> Result:
    result.summary["confirmed"] = confirm.Confirmed.UNDECIDED.value
    result.notes.append(f"Nothing was rerun, since {reason}.")
    return result


@dataclass(frozen=True)
class _Reruns:
    command: Sequence[str]
    recorder: build.Build
    folder: Path
    stretch: Mapping[int, float]
    standard_input: RepeatedInput

    def confirmed(self, result: Result, most_repeats: int) -> Result:
        """Run rounds of the experiments, each in an order of its own, until they decide."""
        rank = (result.summary["cause"] or {}).get("rank")
        if not rank:
            return _unconfirmed(result, "no one rank is named")
        planned = list(confirm.experiments(result.tables["ranks"].set_index("rank")["work_ms"], rank).items())
        for repeat in range(1, most_repeats + 1):
            print(f"Confirming {rank}: round {repeat} of at most {most_repeats}.", file=sys.stderr, flush=True)
            try:
                for experiment, factors in random.sample(planned, len(planned)):
                    self._rerun(experiment, rank, factors, result.summary["launched_ranks"])
            except TrimtabError as error:
                result = _analysed(self.folder)
                result.summary["confirmed"] = result.summary["confirmed"] or confirm.Confirmed.UNDECIDED.value
                result.notes.append(f"The reruns stopped early: {error}.")
                break
            if repeat >= min(confirm.FEWEST_REPEATS, most_repeats):
                result = _analysed(self.folder)
                if result.summary["confirmed"] != confirm.Confirmed.UNDECIDED:
                    break
        return result

    def _rerun(self, experiment: Experiment, rank: str, factors: Mapping[str, float], ranks: int) -> None:
        combined = {number: self.stretch.get(number, 1) * factors.get(rank_name(number), 1) for number in range(ranks)}
        stretch = {number: factor for number, factor in combined.items() if factor != 1}
        folder = new_numbered_folder(self.folder, layout.RERUN_PREFIX)
        with self.standard_input.again() as stdin, _redacting_into(folder / _OUTPUT) as output:
            ended = record_run(self.command, self.recorder, folder, stretch, stdin, output)
        if ended.interruption:
            raise TrimtabError("they were interrupted")
        if ended.status:
            raise TrimtabError(f"one ended with status {ended.exit_status}; see {folder / _OUTPUT}")
        options = Imbalance(trace=str(folder))
        with Inputs(Places()) as inputs:
            run = run_in(inputs.provide(TaskTrace(options.trace)), options, inputs.provide(Threads()))
            rerun = confirm.as_rerun(run, experiment, rank, factors)
        layout.RerunFile(rerun=rerun).write(folder / layout.RERUN_FILE)
