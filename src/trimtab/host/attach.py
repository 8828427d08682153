"""`perf stat` on what is running already."""

import os
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from trimtab.host.targets import Cgroup, Process

_LAST_INTERVAL_S = 30
"""How long perf has to read its counters once more and close them."""
_COMPLAINT_CHARS = 300


def process_options(events: Sequence[str], process: Process) -> list[str]:
    return ["-e", ",".join(events), "-p", str(process.pid)]


def cgroup_options(events: Sequence[str], cgroups: Sequence[Cgroup]) -> list[str]:
    """Return perf's options for counting cgroups.

    -G takes a cgroup for each event before it. --for-each-cgroup would read the names as patterns.
    """
    listed = ",".join(events)
    options = ["-a"]
    for cgroup in cgroups:
        options += ["-e", listed, "-G", ",".join(cgroup.name for _ in listed.split(","))]
    return options


@dataclass(frozen=True)
class Attached:
    command: list[str]
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def ask_to_stop(self) -> None:
        if self.process.stdin:
            self.process.stdin.close()

    def finish(self) -> str:
        """Stop perf, and return its complaint if it failed."""
        self.ask_to_stop()
        try:
            status = self.process.wait(_LAST_INTERVAL_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            status = self.process.wait()
        if status == 0:
            return ""
        self.errors.seek(0)
        said = self.errors.read().decode(errors="replace").partition("Usage:")[0].replace("Error:", "")
        return textwrap.shorten(said, _COMPLAINT_CHARS) or f"it ended with status {status}"


@contextmanager
def attached(options: Sequence[str], interval_ms: int, output: Path) -> Iterator[Attached]:
    """Run perf on running processes until the block ends.

    perf counts for as long as `cat` has input. So it ends with us even after SIGKILL, and prints its last interval.
    In a session of its own, it does not get the terminal's Ctrl-C.
    """
    command = ["perf", "stat", "-x", ";", "-I", str(interval_ms), "-o", str(output), *options, "--", "cat"]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,
        )
        perf = Attached(command, process, errors)
        try:
            yield perf
        finally:
            perf.finish()
