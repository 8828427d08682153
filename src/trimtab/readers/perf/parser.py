"""Going through the lines of `perf stat` in order, and telling them from the workload's own output."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from trimtab.errors import InputError
from trimtab.readers.perf.lines import (
    HEADING,
    MAX_READING_CHARS,
    RUNNING,
    STARTED,
    Reading,
    csv_or_json_reading,
    is_continuation,
    looks_like_a_count,
    text_or_fault,
)

_MOST_LINES_NAMED = 5


def parse_perf_stat(lines: Iterable[tuple[int, str]], source: str) -> list[Reading]:
    """Return the readings in numbered lines. Other lines, such as the workload's own output, are passed over."""
    parser = PerfParser(source)
    readings = {number: reading for number, line in lines if (reading := parser.read(number, line))}
    parser.finish()
    for number in parser.late_shares.keys() & readings.keys():
        readings[number].running_pct = parser.late_shares[number]
    return [reading for number, reading in readings.items() if number not in parser.passed_over]


@dataclass
class PerfParser:
    """Reads lines in order. A later line can change what an earlier one means, so the public fields amend them."""

    source: str
    block_starts: list[int] = field(default_factory=list)
    late_shares: dict[int, float] = field(default_factory=dict)
    """The running share of each line that has it on a continuation line."""
    passed_over: set[int] = field(default_factory=set)
    """Lines that look like counts, and are not perf's or cannot be read."""
    _loose: list[int] = field(default_factory=list)  # counts with no heading above them and, so far, no footer below
    _fault: InputError | None = None  # the first among those lines
    _in_report: bool = False  # between perf's heading and its footer
    _saw_perf: bool = False
    _has_running: bool = False
    _continued: tuple[int, int] = (0, 0)  # the last continuation line, and the line that it belongs to

    def read(self, number: int, raw: str) -> Reading | None:
        line = raw.rstrip()
        if self._is_frame(number, line):
            return None
        if line.startswith("#") or len(line) >= MAX_READING_CHARS:
            return self._pass_over(number, line[:MAX_READING_CHARS])
        try:
            return self._reading(number, line)
        except ValueError as error:
            self._fault = self._fault or InputError(f"{self.source}, line {number}: {error}")
            if self._in_report or self._has_running:
                raise self._fault from None
            self._loose.append(number)
            return None

    def finish(self) -> None:
        if self._fault:
            raise self._fault
        if self._saw_perf:
            self.passed_over.update(self._loose)

    def notes(self, name: str) -> list[str]:
        if not self.passed_over:
            return []
        numbers = sorted(self.passed_over)
        listed = ", ".join(map(str, numbers[:_MOST_LINES_NAMED]))
        if len(numbers) > _MOST_LINES_NAMED:
            listed += f" and {len(numbers) - _MOST_LINES_NAMED:,} more"
        if len(numbers) == 1:
            return [f"{name}: line {listed} looks like a count, but is not as perf prints one, so it was left out."]
        return [f"{name}: lines {listed} look like counts, but are not as perf prints them, so they were left out."]

    def _is_frame(self, number: int, line: str) -> bool:
        if line.startswith(STARTED):
            self.block_starts.append(number)
            self._in_report = False
        elif HEADING in line:
            self.block_starts.append(number)
            self.passed_over.update(self._loose)
            self._loose.clear()
            self._fault = None
            self._in_report = True
            self._saw_perf = True
        elif "seconds time elapsed" in line:
            if self._fault:
                raise self._fault
            self._loose.clear()
            self._in_report = False
        else:
            return False
        return True

    def _reading(self, number: int, line: str) -> Reading | None:
        if is_continuation(line):
            self._continue(number, line)
            return None
        row = csv_or_json_reading(line)
        reading = row or text_or_fault(line)
        if reading is None:
            return self._pass_over(number, line)
        if reading.running_pct is None and self._has_running:
            raise ValueError("the row has fewer fields than those above it; the file may be truncated")
        is_whole_row = row is not None and row.running_pct is not None
        if is_whole_row or reading.time_s is not None:
            if self._fault:
                raise self._fault
            self._saw_perf = True
            self._has_running |= reading.running_pct is not None
        elif not self._in_report:
            self._loose.append(number)
        reading.block = len(self.block_starts)
        return reading

    def _continue(self, number: int, line: str) -> None:
        last, owner = self._continued
        if last != number - 1:
            owner = number - 1
        self._continued = (number, owner)
        if running := RUNNING.search(line):
            self.late_shares[owner] = float(running[1].replace(",", "."))

    def _pass_over(self, number: int, line: str) -> Reading | None:
        if looks_like_a_count(line):
            self.passed_over.add(number)
        return None
