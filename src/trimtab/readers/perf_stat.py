"""What `perf stat` prints: its text, its CSV with any separator, and its JSON lines."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from trimtab.errors import InputError

MAX_READING_CHARS = 2000
_EVENTS = {
    "cycles": ("cycles", "cpu-cycles", "cpu_cycles", "cpu_clk_unhalted.thread", "cpu_clk_unhalted.core"),
    "ref_cycles": ("ref-cycles", "cpu_clk_unhalted.ref_tsc"),
    "instructions": ("instructions", "inst_retired", "inst_retired.any"),
    "task_clock": ("task-clock",),
    "mperf": ("mperf",),
    "r008": ("r008", "r08", "r8"),
}
_QUANTITY = {name: quantity for quantity, names in _EVENTS.items() for name in names}
_UNCOUNTED = r"<not counted>|<not supported>"
_TIME = r"\d+\.\d{9}|summary"
_AGGREGATE = r"S\d+(?:-[A-Z]+\d+)*|N\d+"
_SINGLE = r"CPU\d+|[^\s,;|]+-\d+"
_TEXT = re.compile(
    rf"\s*(?:(?P<time>{_TIME})\s+)?(?:(?P<aggregate>{_AGGREGATE})\s+\d+\s+|(?P<single>{_SINGLE})\s+)?"
    rf"(?P<value>{_UNCOUNTED}|\d+(?:[,.' \xa0\u202f\u2019]\d+)*)\s+(?P<words>[A-Za-z][^#(]*)(?P<tail>.*)"
)
_RUNNING = re.compile(r"[(\[](\d+[.,]\d+)%[)\]]\s*$")
_MENTION = re.compile(r"[,;|\t] ?([\w]+/)?(cpu-cycles|cycles|ref-cycles|instructions)[:/\w]* ?([,;|\t]|$)")
_LOCALE = "perf wrote this under a locale with a decimal comma, which breaks its output; record again with LC_ALL=C"


@dataclass(frozen=True)
class Reading:
    """One event over one interval and scope. Counts are already scaled; task_clock is in nanoseconds."""

    quantity: str  # a key of _EVENTS, or empty for any other event
    value: int | None
    running_pct: float | None
    time_s: float | None = None
    scope: str = ""
    pmu: str = ""
    cgroup: str = ""
    modifiers: str = ""
    block: int = 0  # which invocation of perf, where a file holds several


def parse_perf_stat(lines: Iterable[tuple[int, str]], source: str) -> list[Reading]:
    """Lines that are no reading, such as the workload's own output, are passed over."""
    readings, block, has_running = [], 0, False
    for number, raw in lines:
        line = raw.rstrip()
        block += line.startswith("# started on") or "Performance counter stats" in line
        try:
            reading = _reading(line) if len(line) < MAX_READING_CHARS and not line.startswith("#") else None
            if reading and reading.running_pct is None and has_running:
                raise ValueError("the row has fewer fields than those above it; the file may be truncated")
        except ValueError as error:
            raise InputError(f"{source}, line {number}: {error}") from None
        if reading:
            has_running |= reading.running_pct is not None
            readings.append(replace(reading, block=block))
    return readings


def _reading(line: str) -> Reading | None:
    if line.lstrip().startswith("{"):
        return (
            _json(line)
            if re.search(r'^\s*\{"(counter-value|interval|cpu|core|socket)"|"counter-value"', line)
            else None
        )
    for separator in ";\t|, ":
        if separator in line and (reading := _separated(line, separator)):
            return reading
    if (reading := _text(line)) is None and _MENTION.search(line) and re.match(r"\s*[\d<]", line):
        raise ValueError("this row names a counter but cannot be read; the file may be truncated or corrupt")
    return reading


@cache
def _row_patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    bar, mark = re.escape(separator), r"\." if separator == "," else "[.,]"
    row = (
        rf"\s*(?:(?P<time>{_TIME}){bar})?(?:(?P<aggregate>{_AGGREGATE}){bar}\d+{bar}|(?P<single>{_SINGLE}){bar})?"
        rf"(?P<value>{_UNCOUNTED}|\d+(?:{mark}\d+)?){bar}(?:(?P<unit>[A-Za-z]*){bar})?"
        rf"(?P<event>[\w.-]+/[^/]*/\w*|[A-Za-z][^\s{bar}]*)"
    )
    tail = (
        rf"{bar}(?:(?P<cgroup>[^{bar}%]*){bar})??(?:\d+{mark}\d+%{bar})?"
        rf"\d+{bar}(?P<running>\d+{mark}\d\d)(?:{bar}.*)?"
    )
    return re.compile(row + tail), re.compile(row)


def _separated(line: str, separator: str) -> Reading | None:
    full, old = _row_patterns(separator)
    match = full.fullmatch(line)
    if not match and separator == "," and re.search(r"[a-z/:]\w*,(\d+,\d\d%,)?\d+,\d{1,3},\d\d(,|$)", line):
        raise ValueError(_LOCALE)
    # Before release 4.1 a row ended with its event.
    match = match or (old.fullmatch(line) if separator != " " else None)
    if not match:
        return None
    fields = match.groupdict()
    running = float(fields["running"].replace(",", ".")) if "running" in fields else None
    value = fields["value"].replace(",", ".")
    if re.search(r"\.\d{3}$", value):
        raise ValueError(f"the count {fields['value']} has grouped digits, which perf's CSV never has")
    return _build(fields["event"], value, fields["unit"], running, fields["time"], _scope(match), fields.get("cgroup"))


def _text(line: str) -> Reading | None:
    match = _TEXT.fullmatch(line)
    if not match:
        return None
    words = match["words"].split()
    unit = words.pop(0) if words[0] in ("msec", "ns") and len(words) > 1 else "msec" * ("(msec)" in match["tail"])
    if not _event(words[0])[0] or len(words) > 2:
        return None
    groups = re.split(r"\D", match["value"])
    # Only a time has a fraction, and a fraction never has three digits.
    fraction = groups.pop() if len(groups) > 1 and len(groups[-1]) != 3 else "0"
    value = match["value"] if match["value"].startswith("<") else f"{''.join(groups)}.{fraction}"
    running = _RUNNING.search(match["tail"])
    percent = float(running[1].replace(",", ".")) if running else 100.0
    return _build(words[0], value, unit, percent, match["time"], _scope(match), words[1] if len(words) > 1 else "")


def _json(line: str) -> Reading | None:
    try:
        row = json.loads(line)
        if "counter-value" not in row:
            return None
        places = [
            str(row[key]) for key in ("core", "cache", "cluster", "die", "socket", "node", "thread") if key in row
        ]
        scope = f"CPU{row['cpu']}" if "cpu" in row else "".join(places[:1])
        value, running = str(row["counter-value"]), float(row["pcnt-running"])
        time = str(row["interval"]) if "interval" in row else None
        return _build(str(row["event"]), value, row.get("unit"), running, time, scope, str(row.get("cgroup", "")))
    except (ValueError, KeyError, TypeError, RecursionError):
        broken = _LOCALE if re.search(r'" : "?\d+,\d', line) else "not a whole line of perf's JSON; it may be truncated"
        raise ValueError(broken) from None


def _scope(match: re.Match[str]) -> str:
    return match["aggregate"] or match["single"] or ""


def _event(name: str) -> tuple[str, str, str]:
    """Quantity, PMU and modifiers of cycles, cycles:u, cpu_core/cycles:u/ or cpu_core/cycles/u."""
    pmu, event, after = name.split("/") if name.count("/") == 2 else ("", name, "")
    event, _, modifiers = event.partition(":")
    levels = "".join(sorted(set(modifiers + after) & set("ukh")))
    if pmu and not re.match(r"cpu|arm|apple|msr", pmu):  # uncore units have "cycles" too
        return "", pmu, levels
    return _QUANTITY.get(event.lower(), ""), "" if pmu in ("cpu", "msr") else pmu, levels


def _build(
    event: str, value: str, unit: str | None, running: float | None, time: str | None, scope: str, cgroup: str | None
) -> Reading:
    quantity, pmu, modifiers = _event(event)
    count = None
    if not re.fullmatch(_UNCOUNTED, value):
        whole = value.partition(".")[0]
        if not math.isfinite(float(value)) or not 0 <= float(value) < 2**63 / (1e6 if unit == "msec" else 1):
            raise ValueError(f"the count of {event} is out of range")
        count = round(float(value) * 1e6) if unit == "msec" else int(whole)
    time_s = None if time in (None, "summary") else float(str(time))
    return Reading(quantity, count, running, time_s, scope, pmu, cgroup or "", modifiers)
