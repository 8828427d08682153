"""`trimtab watch`."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.shared import Out, tell
from trimtab.errors import InputError

app = typer.Typer()
Option = typer.Option
_ALWAYS_WRITTEN = ("samples", "alerts", "anomalies", "gaps", "runs", "slopes", "verdicts", "levels")
_SHORTEST_INTERVAL_MS = 10
_LONGEST_INTERVAL_MS = 86_400_000


@app.command()
def watch(
    out: Out,
    pid: Annotated[list[int] | None, Option("--pid", min=1, metavar="PID", help="A process, with its threads.")] = None,
    cgroup: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A container's control group: its folder, or its path in /proc/PID/cgroup."),
    ] = None,
    interval_ms: Annotated[
        int,
        Option(min=_SHORTEST_INTERVAL_MS, max=_LONGEST_INTERVAL_MS, metavar="N", help="Milliseconds in an interval."),
    ] = 1000,
    duration: Annotated[
        float | None, Option(metavar="S", help="Seconds to count; until Ctrl-C or the targets' end if not given.")
    ] = None,
) -> None:
    """Watch running processes or containers for interference.

    It counts their cycles per instruction (CPI) in each interval, says when it was unusually high, and says whether
    to alert on cycles or on reference cycles. perf's output is kept in DIR/records.
    """
    from trimtab.measure.running import watching
    from trimtab.storage.folders import refuse_a_taken_folder

    if not pid and not cgroup:
        raise InputError("name what to watch, with --pid or --cgroup")
    if duration is not None and not duration > 0:
        raise InputError(f"--duration must be above 0 seconds, not {duration:g}")
    refuse_a_taken_folder(out, [f"{name}.csv" for name in _ALWAYS_WRITTEN])
    watched = watching.watch(pid or [], cgroup or [], interval_ms, duration or math.inf, out / "records", _announce)

    # Only now, so that no analysis library is loaded beside a measurement.
    from trimtab.measure.watched_runs import watched_runs
    from trimtab.storage.results import write_result
    from trimtab.studies import study_named

    study = study_named("cpi")
    result = study.run(study.options(), {"runs": watched_runs(watched)})
    write_result(result, out, watched.files)
    tell(result)


def _announce(folder: Path) -> None:
    print(f"Counting into {folder}. Ctrl-C stops, and keeps what was counted.", file=sys.stderr, flush=True)
