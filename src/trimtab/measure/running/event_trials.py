"""Sharing extra events out over runs, by trying which of them count together."""

from collections.abc import Sequence

from trimtab.errors import HostError
from trimtab.host import perf
from trimtab.measure.running.probe import Probe
from trimtab.measure.settings.events import ExtraEvent, Row, events_of_run, further_runs, rows_of, total
from trimtab.measure.settings.method import event_name, readings_of
from trimtab.measure.settings.options import event_column


def arrange_events(probe: Probe, asked: Sequence[str]) -> list[ExtraEvent]:
    if asked and not probe.method.has_perf:
        raise HostError(f"cannot count the event {asked[0]}: {' '.join(probe.method.advice)} Nothing was measured")
    extras: list[ExtraEvent] = []
    for name in asked:
        event, printed, may_join_cpi = _working_spelling(probe, name)
        runs = [*further_runs(extras)]
        # Without counters a command is timed without perf, whose start would add to its time.
        if probe.method.basis == "counted" and may_join_cpi:
            runs.insert(0, 0)
        fitting = (run for run in runs if _fits_in_run(probe, extras, run, event))
        run = next(fitting, len(further_runs(extras)) + 1)
        extras.append(ExtraEvent(event_column(name), event, printed, run))
    return extras


def _working_spelling(probe: Probe, name: str) -> tuple[str, str, bool]:
    """Return what to ask perf for, what it then prints, and whether the CPI group's reader would pass that over."""
    spellings = [name]
    if probe.method.pmu and "/" not in name:  # a bare hardware event stands for one on each core type
        bare, _, modifiers = name.partition(":")
        spellings.append(event_name(bare, probe.method.pmu, user_only=False) + modifiers)
    obstacles = []
    for event in spellings:
        output = perf.stat(["true"], [event], probe.cpu).perf_output
        rows = rows_of(output)
        if len(rows) == 1 and total(rows, rows[0].name) is not None:
            return event, rows[0].name, not any(reading.quantity for reading in readings_of(output))
        obstacles.append(_why_not_countable(rows))
    raise HostError(f"cannot count the event {name}: {obstacles[0]}; see `perf list`. Nothing was measured")


def _why_not_countable(rows: Sequence[Row]) -> str:
    if not rows:
        return "perf does not know it, or this user may not count it"
    if len(rows) > 1:
        return f"it stands for several, such as {rows[0].name} and {rows[1].name}, so name one"
    return "it gets no counter on this host" if rows[0].is_supported else "this host does not support it"


def _fits_in_run(probe: Probe, extras: Sequence[ExtraEvent], run: int, event: str) -> bool:
    """Return whether every event of the run still has a counter of its own with this one added."""
    cpi_group = probe.method.events() if run == 0 else []
    rows = rows_of(probe.count([*cpi_group, *events_of_run(extras, run), event]).perf_output)
    names = [row.name for row in rows]
    are_distinct = len(set(names)) == len(names)
    return bool(rows) and are_distinct and all(total(rows, name) is not None for name in names)
