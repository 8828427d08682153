"""Running a command under `perf stat`."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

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
        output, status, control, answers = (folder / name for name in ("perf.csv", "status", "ctl", "ack"))
        perf = ["perf", "stat", "-x", ";", "-o", str(output), "-e", ",".join(events)] if events else []
        perf += ["-I", str(interval_ms)] if events and interval_ms else []
        environment = {}
        if events and marks_region:
            for fifo in (control, answers):
                os.mkfifo(fifo)
                hand_to_user(fifo)
            perf += ["-D", "-1", "--control", f"fifo:{control},{answers}"]
            environment = {"TRIMTAB_CTL": str(control), "TRIMTAB_ACK": str(answers)}
        noted = ["sh", "-c", _NOTE_STATUS, "sh", str(status), *workload]
        # perf is pinned too: were only its child, the child's first moments would count on another CPU.
        command = [*launcher, *on_cpu(cpu, [*perf, *["--"] * bool(perf), *noted])]
        began = time.monotonic()
        done = run(command, timeout_s, environment)
        elapsed_s = time.monotonic() - began
        counts, ended = (path.read_text() if path.exists() else "" for path in (output, status))
        shown = [word.replace(str(folder), "$TMP") for word in command]
    return Outcome(
        shown, counts, int(ended) if ended else None, done.status is None, elapsed_s, done.stdout, done.stderr
    )
