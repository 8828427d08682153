"""What a long task says of itself, by a clock that the test moves."""

import io
import os
from types import SimpleNamespace

import pytest

from trimtab.support import progress as module
from trimtab.support.progress import progress, progress_by_run, progress_of
from trimtab.workflow.console import display


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(display, "time", clock)
    monkeypatch.setenv("TERM", "xterm")
    return clock


def measure(clock, seconds, total, done_before=0):
    with progress_of("experiments/slab"), progress_by_run("Measuring", total, done_before) as advance:
        for _ in range(total - done_before):
            clock.now += seconds
            advance(1)


def test_a_log_has_the_run_under_way_and_the_time_left(clock, capsys):
    measure(clock, 2400, total=3)
    assert capsys.readouterr().err.splitlines() == [
        "Measuring experiments/slab: run 1 of 3",
        "Measuring experiments/slab: run 2 of 3, about 1 h 20 min left",
        "Measuring experiments/slab: run 3 of 3, about 40 min left",
    ]


def test_stored_runs_count_as_done_and_leave_the_pace_alone(clock, capsys):
    measure(clock, 30, total=200, done_before=197)
    assert capsys.readouterr().err.splitlines()[1] == "Measuring experiments/slab: run 199 of 200, about 60 s left"
    measure(clock, 30, total=200, done_before=200)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("seconds", "total", "lines"), [(1 / 64, 200, 4), (1, 2000, 100), (30, 2000, 1000)])
def test_lines_come_for_each_hundredth_but_between_once_a_second_and_once_a_minute(
    seconds, total, lines, clock, capsys
):
    measure(clock, seconds, total)
    printed = capsys.readouterr().err.splitlines()
    assert len(printed) == lines
    assert all(map(module.LINE.fullmatch, printed))


def test_other_work_is_shown_as_a_share_and_only_once_it_takes_long(clock, capsys):
    with progress("Converting", 1000) as advance:
        advance(10)
        clock.now += 5
        advance(240)
    assert capsys.readouterr().err == "Converting: 25%, about 15 s left\n"


def test_a_terminal_has_a_bar_with_the_same_words(clock, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    measure(clock, 0.5, total=20)
    assert "Measuring experiments/slab: run 12 of 20, about 4 s left" in terminal.getvalue()


def followed(shown, lines):
    source, sink = os.pipe()
    os.write(sink, "".join(f"{line}\n" for line in lines).encode())
    os.close(sink)
    shown.follow(source)


def test_trimtab_run_logs_each_tasks_progress_every_ten_seconds(clock):
    shown = display.Display(log := io.StringIO())
    followed(shown, ["Measuring a: run 1 of 9", "a remark", "Measuring a: run 2 of 9", "Measuring b: run 1 of 9"])
    clock.now += 10
    followed(shown, ["Measuring a: run 3 of 9, about 30 s left"])
    assert log.getvalue().splitlines() == [
        "Measuring a: run 1 of 9",
        "Measuring b: run 1 of 9",
        "Measuring a: run 3 of 9, about 30 s left",
    ]


def test_trimtab_run_fits_the_whole_line_on_a_terminal_of_80_columns(clock, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    line = "Measuring experiments/slab: run 12 of 200, about 14 min left"
    shown = display.Display(terminal := Terminal())
    shown.start()
    followed(shown, [line])
    shown.stop()
    assert line in terminal.getvalue()
