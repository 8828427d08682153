"""Running a command under `perf stat`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trimtab.host.processes import hand_to_user, on_cpu, run, scratch_folder

# perf exits 0 when its workload is killed, and with -I whenever it fails, so a shell notes the status.
_NOTE_STATUS = 'status=$1; shift; "$@"; echo $? >"$status"'


@dataclass(frozen=True)
class Outcome:
    command: list[str]
    perf_output: str
    status: int | None  # the workload's; None if it never ended
    timed_out: bool
    elapsed_s: float
    stdout: str
    stderr: str


def stat(
    workload: Sequence[str],
    events: Sequence[str],
    cpu: int,
    timeout_s: float = 60,
    marks_region: bool = False,
    interval_ms: int | None = None,
    launcher: Sequence[str] = (),
) -> Outcome:
    """With no events the workload runs without perf."""
    with scratch_folder() as folder:
        output = folder / "perf.csv"
        status_file = folder / "status"
        command = ["sh", "-c", _NOTE_STATUS, "sh", str(status_file), *workload]
        environment = {}
        if events:
            options = ["-x", ";", "-o", str(output), "-e", ",".join(events)]
            if interval_ms:
                options += ["-I", str(interval_ms)]
            if marks_region:
                control = _fifo(folder / "ctl")
                answers = _fifo(folder / "ack")
                options += ["-D", "-1", "--control", f"fifo:{control},{answers}"]
                environment = {"TRIMTAB_CTL": control, "TRIMTAB_ACK": answers}
            command = ["perf", "stat", *options, "--", *command]
        # perf is pinned too: were only its child, the child's first moments would count on another CPU.
        command = [*launcher, *on_cpu(cpu, command)]
        done = run(command, timeout_s, environment)
        status = _text_of(status_file)
        return Outcome(
            command=[word.replace(str(folder), "$TMP") for word in command],
            perf_output=_text_of(output),
            status=int(status) if status else None,
            timed_out=done.status is None,
            elapsed_s=done.elapsed_s,
            stdout=done.stdout,
            stderr=done.stderr,
        )


def _fifo(path: Path) -> str:
    os.mkfifo(path)
    hand_to_user(path)
    return str(path)


def _text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""
