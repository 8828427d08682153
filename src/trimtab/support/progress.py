"""A progress bar on a terminal, and a line for each tenth elsewhere, such as in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

QUIET_S = 2.0


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield the function that advances a bar. It redraws only then, so no thread disturbs a measurement."""
    console = Console(stderr=True)
    began = time.monotonic()
    with Progress(console=console, auto_refresh=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        shown = 0

        def advance(amount: float) -> None:
            nonlocal shown
            bar.update(task, advance=amount, refresh=True)
            tenths = int(bar.tasks[0].percentage // 10)
            if bar.disable and tenths > shown and time.monotonic() - began > QUIET_S:
                shown = tenths
                print(f"{label} [{'#' * tenths:10}] {10 * tenths}%", file=sys.stderr, flush=True)

        yield advance
