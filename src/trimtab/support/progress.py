"""How far a long task has got: a bar on a terminal, and lines elsewhere, such as in a log.

Both change only between two steps of the task, so no thread or timer disturbs a measurement.
"""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

LINE = re.compile(r".+: (run [\d,]+ of [\d,]+|\d+%)(, about [\w ]+ left)?")
"""What every line of progress matches."""
_QUIET_S = 1.0
"""The least time between two lines, and before the time left is estimated."""
_LONGEST_SILENCE_S = 60.0
_MOST_LINES = 100
"""Unless that would mean a longer silence."""
_REDRAW_S = 0.1

Advance = Callable[[float], None]
_subject: ContextVar[str] = ContextVar("subject", default="")


@contextmanager
def progress_of(subject: str) -> Iterator[None]:
    """Name what all progress in this block is of, such as "experiments/slab"."""
    token = _subject.set(subject)
    try:
        yield
    finally:
        _subject.reset(token)


@dataclass
class _Task:
    label: str
    total: float
    done_before: float
    counts_runs: bool
    done: float = 0
    elapsed_s: float = 0

    @property
    def is_over(self) -> bool:
        return self.done_before + self.done >= self.total

    @property
    def left_s(self) -> float:
        return self.elapsed_s / self.done * (self.total - self.done_before - self.done) if self.done else 0

    def __str__(self) -> str:
        done = self.done_before + self.done
        place = f"run {done + 1:,.0f} of {self.total:,.0f}" if self.counts_runs else f"{done / self.total:.0%}"
        is_estimated = self.done and self.elapsed_s >= _QUIET_S
        return f"{self.label}: {place}" + (f", about {_rounded(self.left_s)} left" if is_estimated else "")


def _rounded(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


@contextmanager
def progress(activity: str, total: float) -> Iterator[Advance]:
    """Yield the function that adds to the work done, which is shown as a share of `total`."""
    with _shown(_Task(_label(activity), total, done_before=0, counts_runs=False)) as advance:
        yield advance


@contextmanager
def progress_by_run(activity: str, total: int, done_before: int = 0) -> Iterator[Advance]:
    """Yield the function that counts runs. Those done before do not count towards the pace."""
    with _shown(_Task(_label(activity), total, done_before, counts_runs=True)) as advance:
        yield advance


def _label(activity: str) -> str:
    return f"{activity} {_subject.get()}".strip()


@contextmanager
def _shown(task: _Task) -> Iterator[Advance]:
    with ExitStack() as stack:
        is_terminal = sys.stderr.isatty()
        show = stack.enter_context(_bar(task)) if is_terminal else lambda: print(task, file=sys.stderr, flush=True)
        if not task.is_over and (is_terminal or task.counts_runs):  # the first run may take hours
            show()
        began = time.monotonic()
        shown_at_s = 0.0

        def advance(amount: float) -> None:
            nonlocal shown_at_s
            task.done += amount
            task.elapsed_s = time.monotonic() - began
            between_lines_s = min(max((task.elapsed_s + task.left_s) / _MOST_LINES, _QUIET_S), _LONGEST_SILENCE_S)
            if not task.is_over and task.elapsed_s - shown_at_s >= (_REDRAW_S if is_terminal else between_lines_s):
                shown_at_s = task.elapsed_s
                show()

        yield advance


@contextmanager
def _bar(task: _Task) -> Iterator[Callable[[], None]]:
    """Yield the function that redraws the task's bar."""
    from rich.console import Console  # a job has no terminal, and so is spared the import
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (BarColumn(bar_width=20), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        row = bar.add_task("", total=task.total)
        yield lambda: bar.update(row, completed=task.done_before + task.done, description=str(task), refresh=True)
