"""Parsing one line of `perf stat`: its text, its CSV with any separator, and its JSON."""

import json
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

MAX_READING_CHARS = 2000
NOT_COUNTED = -1
_EVENTS = {
    "cycles": ("cycles", "cpu-cycles", "cpu_cycles", "cpu_clk_unhalted.thread", "cpu_clk_unhalted.core"),
    "ref_cycles": ("ref-cycles", "cpu_clk_unhalted.ref_tsc"),
    "instructions": ("instructions", "inst_retired", "inst_retired.any"),
    "task_clock": ("task-clock",),
    "mperf": ("mperf",),
    "r008": ("r008", "r08", "r8"),
}
_QUANTITY = {name: quantity for quantity, names in _EVENTS.items() for name in names}
_NO_PART_OF_A_CPI = ("task_clock", "mperf")
_LEVELS = "hkuGHI"
"""The modifiers that change what is counted: hypervisor, kernel, user, guest, host and not idle."""
_CORE_PMU = re.compile(r"cpu(_\w+)?|cpum_cf|armv\d\w*|apple_[a-z]+_pmu|msr")
"""Those that count a program. Uncore units, such as arm_dsu_0 and arm_cspmu_0, have "cycles" too."""
HEADING = "Performance counter stats"
STARTED = "# started on"
UNCOUNTED = r"<not counted>|<not supported>"
_TIME = r"\d+\.\d{9}|summary"
_AGGREGATE = r"S\d+(?:-[A-Z]+\d+)*|N\d+"
_SINGLE = r"CPU\d+|[^\s,;|]+-\d+|\S.{0,14}?-\d+"  # a thread names itself with any 15 characters
_TEXT = re.compile(
    rf"\s*(?:(?P<time>{_TIME})\s+)?(?:(?P<aggregate>{_AGGREGATE})\s+\d+\s+|(?P<single>{_SINGLE})\s+)?"
    rf"(?P<value>{UNCOUNTED}|\d+(?:[,.' \xa0\u202f\u2019]\d+)*)\s+(?P<words>[A-Za-z][^#(]*)(?P<tail>.*)"
)
RUNNING = re.compile(r"[(\[](\d+[.,]\d+)%[)\]]\s*$")
_MENTION = re.compile(r"[,;|\t] ?([\w]+/)?(cpu-cycles|cycles|ref-cycles|instructions)[:/\w]* ?([,;|\t]|$)")
_CONTINUATION = re.compile(rf"\s*(?:(?:{_TIME})\s+)?(?:(?:{_AGGREGATE})\s+\d+\s+|(?:{_SINGLE})\s+)?#(\s|$)")
_CPI_EVENT = "|".join(re.escape(name) for name, quantity in _QUANTITY.items() if quantity not in _NO_PART_OF_A_CPI)
_LIKE_A_COUNT = re.compile(
    rf"(?:\d ?[kMGT]?|{UNCOUNTED})"
    r'["\s,;|:]+(?:unit["\s,:]+event["\s:]+)?'  # what lies between a count and its event, in any of the layouts
    rf"(?:\w+/)?(?:{_CPI_EVENT})(?![\w-]|\.\w)",
    re.IGNORECASE,
)
_STARTS_WITH_A_COUNT = re.compile(r"\s*[\d<]")
_PERFS_JSON = re.compile(r'^\s*\{"(counter-value|interval|cpu|core|socket)"|"counter-value"')
_JSON_SCOPES = ("core", "cache", "cluster", "die", "socket", "node", "thread")
_SPLIT_BY_DECIMAL_COMMAS = re.compile(r"[a-z/:]\w*,(\d+,\d\d%,)?\d+,\d{1,3},\d\d(,|$)")
_NS_PER_MS = 1e6
_LOCALE = "perf wrote this under a locale with a decimal comma, which breaks its output; record again with LC_ALL=C"


class Sort(NamedTuple):
    """The event that a line counts, and for whom."""

    quantity: str
    scope: str
    pmu: str
    cgroup: str
    modifiers: str


@dataclass(slots=True)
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
    in_ms: bool = False  # whether the line gave milliseconds

    @property
    def sort(self) -> Sort:
        return Sort(self.quantity, self.scope, self.pmu, self.cgroup, self.modifiers)

    @property
    def count(self) -> int:
        return NOT_COUNTED if self.value is None else self.value


def is_continuation(line: str) -> bool:
    """Tell whether the line only adds a metric to the count above it."""
    return "#" in line and bool(_CONTINUATION.match(line))


def looks_like_a_count(line: str) -> bool:
    return bool(_LIKE_A_COUNT.search(line))


def is_surely_perfs(line: str) -> bool:
    """Tell whether only perf writes such a line. A table or a program may well say `1200 cycles`."""
    if line.startswith(STARTED) or HEADING in line:
        return True
    try:
        row = csv_or_json_reading(line)
        text = _text_reading(line)
    except ValueError:
        return False
    is_whole_row = row is not None and row.running_pct is not None and bool(row.quantity)
    return is_whole_row or (text is not None and text.time_s is not None)


def reading_of(line: str) -> Reading | None:
    """Return what the line says by itself. Raises ValueError if it is damaged."""
    return csv_or_json_reading(line) or text_or_fault(line)


def csv_or_json_reading(line: str) -> Reading | None:
    """Parse a line of CSV or JSON."""
    if line.lstrip().startswith("{"):
        return _json_reading(line) if _PERFS_JSON.search(line) else None
    for separator in ";\t|, ":
        if separator in line and (reading := _csv_reading(line, separator)):
            return reading
    return None


def text_or_fault(line: str) -> Reading | None:
    reading = _text_reading(line)
    if reading is None and _MENTION.search(line) and _STARTS_WITH_A_COUNT.match(line):
        raise ValueError("this row names a counter but cannot be read; the file may be truncated or corrupt")
    return reading


@cache
def _row_patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns of a whole row, and of one that ends with its event."""
    bar = re.escape(separator)
    mark = r"\." if separator == "," else "[.,]"
    row = (
        rf"\s*(?:(?P<time>{_TIME}){bar})?(?:(?P<aggregate>{_AGGREGATE}){bar}\d+{bar}|(?P<single>{_SINGLE}){bar})?"
        rf"(?P<value>{UNCOUNTED}|\d+(?:{mark}\d+)?){bar}(?:(?P<unit>[A-Za-z]*){bar})?"
        rf"(?P<event>[\w.-]+/[^/]*/\w*|[A-Za-z][^\s{bar}]*)"
    )
    tail = (
        rf"{bar}(?:(?P<cgroup>[^{bar}%]*){bar})??(?:\d+{mark}\d+%{bar})?"
        rf"\d+{bar}(?P<running>\d+{mark}\d\d)(?:{bar}.*)?"
    )
    return re.compile(row + tail), re.compile(row)


def _csv_reading(line: str, separator: str) -> Reading | None:
    full, old = _row_patterns(separator)
    match = full.fullmatch(line)
    if not match and separator != " " and " " in line:  # as with -x ' ;'
        match = full.fullmatch(separator.join(cell.strip(" ") for cell in line.split(separator)))
    if not match and separator == "," and _SPLIT_BY_DECIMAL_COMMAS.search(line):
        raise ValueError(_LOCALE)
    # Before release 4.1 a row ended with its event.
    if not match and separator != " ":
        match = old.fullmatch(line)
    if not match:
        return None
    fields = match.groupdict()
    running = float(fields["running"].replace(",", ".")) if "running" in fields else None
    value = fields["value"].replace(",", ".")
    if re.search(r"\.\d{3}$", value):
        raise ValueError(f"the count {fields['value']} has grouped digits, which perf's CSV never has")
    return _build_reading(
        fields["event"], value, fields["unit"], running, fields["time"], _scope(match), fields.get("cgroup")
    )


def _text_reading(line: str) -> Reading | None:
    match = _TEXT.fullmatch(line)
    if not match:
        return None
    words = match["words"].split()
    if words[0] in ("msec", "ns") and len(words) > 1:
        unit = words.pop(0)
    elif "(msec)" in match["tail"]:
        unit = "msec"
    else:
        unit = None
    event, *after = words
    if after and (unmerged := re.fullmatch(r"\[(\w+)\]", after[0])):  # --no-merge prints `cycles [PMU]`
        event, after = f"{unmerged[1]}/{event}/", after[1:]
    quantity, _, _ = _split_event(event)
    if not quantity or len(after) > 1:
        return None
    cgroup = after[0] if after else None
    running = RUNNING.search(match["tail"])
    percent = float(running[1].replace(",", ".")) if running else 100.0
    return _build_reading(event, _ungrouped(match["value"]), unit, percent, match["time"], _scope(match), cgroup)


def _ungrouped(value: str) -> str:
    """Rewrite 1,234.50 or 1.234,50 as 1234.50. Only a time has a fraction, and that never has three digits."""
    if re.fullmatch(UNCOUNTED, value):
        return value
    groups = re.split(r"\D", value)
    has_fraction = len(groups) > 1 and len(groups[-1]) != 3
    fraction = groups.pop() if has_fraction else "0"
    return f"{''.join(groups)}.{fraction}"


def _json_reading(line: str) -> Reading | None:
    try:
        row = json.loads(line)
        if "counter-value" not in row:
            return None
        place = next((str(row[key]) for key in _JSON_SCOPES if key in row), "")
        scope = f"CPU{row['cpu']}" if "cpu" in row else place
        value = str(row["counter-value"])
        running = float(row["pcnt-running"])
        time = str(row["interval"]) if "interval" in row else None
        return _build_reading(
            str(row["event"]), value, row.get("unit"), running, time, scope, str(row.get("cgroup", ""))
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        broken = _LOCALE if re.search(r'" : "?\d+,\d', line) else "not a whole line of perf's JSON; it may be truncated"
        raise ValueError(broken) from None


def _scope(match: re.Match[str]) -> str:
    return match["aggregate"] or match["single"] or ""


@lru_cache
def _split_event(name: str) -> tuple[str, str, str]:
    """Return the quantity, PMU and modifiers of cycles, cycles:u, cpu_core/cycles:u/ or cpu_core/cycles/u."""
    pmu, event, after = name.split("/") if name.count("/") == 2 else ("", name, "")
    event, _, modifiers = event.partition(":")
    levels = "".join(level for level in _LEVELS if level in modifiers + after)
    if pmu and not _CORE_PMU.fullmatch(pmu):
        return "", pmu, levels
    core_type = "" if pmu in ("cpu", "msr") else pmu
    return _QUANTITY.get(event.lower(), ""), core_type, levels


def _build_reading(
    event: str, value: str, unit: str | None, running: float | None, time: str | None, scope: str, cgroup: str | None
) -> Reading:
    quantity, pmu, modifiers = _split_event(event)
    count = _count(event, value, unit)
    time_s = None if time is None or time == "summary" else float(time)
    return Reading(quantity, count, running, time_s, scope, pmu, cgroup or "", modifiers, in_ms=unit == "msec")


def _count(event: str, value: str, unit: str | None) -> int | None:
    if re.fullmatch(UNCOUNTED, value):
        return None
    amount = float(value) * _NS_PER_MS if unit == "msec" else float(value)
    if not 0 <= amount < 2**63:
        raise ValueError(f"the count of {event} is out of range")
    if unit == "msec":
        return round(amount)
    whole, _, _ = value.partition(".")  # from the digits, since a double would round a large count
    return int(whole)
