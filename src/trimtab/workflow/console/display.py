"""A progress bar in place of Snakemake's output, which is held back in case it turns out to be the answer."""

import logging
import math
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column
from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from trimtab.support import progress

_LONGEST_STATUS = 200
_BETWEEN_LOGGED_LINES_S = 10
_STDOUT, _STDERR = 1, 2


class Display:
    """The progress bar. It redraws only when something happens, so that no timer disturbs a measurement."""

    def __init__(self, terminal: IO[str]) -> None:
        self.has_started = False
        self.had_nothing_to_do = False
        self.errors: list[str] = []
        self.failed_logs: list[str] = []
        self.held_output = bytearray()
        self.held_errors = b""
        self._terminal = terminal
        self._total = 0
        self._tenths_shown = 0
        self._logged_at: dict[str, float] = {}
        console = Console(file=terminal)
        status = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        columns = (BarColumn(bar_width=10), MofNCompleteColumn(), status)
        self._bar = Progress(
            *columns,
            console=console,
            auto_refresh=False,
            expand=True,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not terminal.isatty(),
        )
        self._task = self._bar.add_task("")

    def start(self) -> None:
        """Show the bar when jobs begin to run. A dry run, or a question such as --list-rules, never gets here."""
        self.has_started = True
        self._bar.update(self._task, total=self._total)
        self._bar.start()

    def stop(self) -> None:
        if self.has_started and not self._bar.disable:
            self._bar.stop()

    def filter(self, record: logging.LogRecord) -> bool:
        """Take note of one of Snakemake's messages, and let it through."""
        fields = vars(record)
        match fields.get("event"):
            case LogEvent.RUN_INFO:
                self._total = fields.get("stats", {}).get("total", self._total)
            case LogEvent.JOB_INFO:
                self._show_status(_printable(" ".join([fields["rule_name"], *map(str, fields["wildcards"].values())])))
            case LogEvent.PROGRESS:
                self._advance(fields["done"], fields["total"])
            case LogEvent.JOB_ERROR:
                self.failed_logs += fields["log"]
            case LogEvent.ERROR:
                self.errors.append(record.getMessage())
        self.had_nothing_to_do |= record.msg == NOTHING_TO_BE_DONE_MSG
        return True

    def follow(self, descriptor: int) -> None:
        """Show the jobs' latest line, such as how far a campaign has got."""
        with os.fdopen(descriptor, "rb") as lines:
            for line in lines:
                self.held_output += line
                text = _printable(line.decode(errors="replace"))
                self._show_status(text)
                if self._bar.disable and progress.LINE.fullmatch(text):
                    self._log_progress(text)

    def _show_status(self, text: str) -> None:
        self._bar.update(self._task, description=text, refresh=self.has_started)

    def _log_progress(self, text: str) -> None:
        task = text.rpartition(": ")[0]
        if time.monotonic() - self._logged_at.get(task, -math.inf) >= _BETWEEN_LOGGED_LINES_S:
            self._logged_at[task] = time.monotonic()
            self._terminal.write(f"{text}\n")
            self._terminal.flush()

    def _advance(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total, refresh=self.has_started)
        tenths = 10 * done // total
        if self._bar.disable and tenths > self._tenths_shown:
            self._tenths_shown = tenths
            print(f"[{'#' * tenths:10}] {done} of {total} jobs", file=self._terminal, flush=True)


def _printable(text: str) -> str:
    return "".join(letter for letter in text if letter.isprintable())[:_LONGEST_STATUS]


@contextmanager
def _redirected(descriptor: int, to: int) -> Iterator[None]:
    """Redirect a file descriptor, for this process and the jobs that it starts."""
    saved = os.dup(descriptor)
    os.dup2(to, descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def displaying() -> Iterator[Display]:
    with os.fdopen(os.dup(_STDERR), "w", errors="replace") as terminal, tempfile.TemporaryFile() as errors:
        display = Display(terminal)
        source, sink = os.pipe()
        follower = threading.Thread(target=display.follow, args=[source], daemon=True)
        follower.start()
        with ExitStack() as stack:
            stack.enter_context(_redirected(_STDOUT, sink))
            stack.enter_context(_redirected(_STDERR, errors.fileno()))
            os.close(sink)
            logger.addFilter(display)
            stack.callback(logger.removeFilter, display)
            stack.callback(display.stop)
            yield display
        if not display.has_started:  # otherwise the job server still holds the pipe, and nobody wants the output
            follower.join()
        errors.seek(0)
        display.held_errors = errors.read()
