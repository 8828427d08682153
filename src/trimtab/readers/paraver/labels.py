"""The names of states and events in a .pcf file, and of nodes and threads in a .row file."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.readers.paraver.codes import COUNTER_TYPES, COUNTERS, USED_TYPES
from trimtab.storage.files import numbered_lines

_SECTION = re.compile(r"[A-Z][A-Z_]+")
_NUMBERED = re.compile(r"(\d{1,20})\s+(\S.*)", re.ASCII)
_TYPE = re.compile(r"\d+\s+(\d{1,20})\s*(.*)", re.ASCII)
_SHORTENED = re.compile(r".*?\.\..*? \[(.+)\]")
"""Extrae cuts the middle out of a long name, and adds the whole in brackets."""
_COUNTERS = {
    "instructions": re.compile(r"PAPI_TOT_INS|Instr completed"),
    "cycles": re.compile(r"PAPI_TOT_CYC|Total cycles"),
    "ref_cycles": re.compile(r"PAPI_REF_CYC"),
}
_LEVEL = re.compile(r"LEVEL\s+(\w+)\s+SIZE\s+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    states: dict[int, str] = field(default_factory=dict)
    values: dict[tuple[int, int], str] = field(default_factory=dict)
    """By type of event and value."""
    counters: dict[str, int] = field(default_factory=dict)
    """The type of event, by column."""


def read_labels(path: Path) -> Labels:
    if not path.is_file():
        return Labels(counters=COUNTERS)
    labels = Labels()
    section = ""
    types: list[int] = []  # several may share one list of values
    for line in _lines(path):
        if _SECTION.fullmatch(line):
            section = line
            types = types if section == "VALUES" else []
        elif section == "EVENT_TYPE" and (match := _TYPE.fullmatch(line)):
            if (number := int(match[1])) in USED_TYPES:
                types.append(number)
            elif number in COUNTER_TYPES:
                labels.counters.update({name: number for name, label in _COUNTERS.items() if label.search(match[2])})
        elif section == "STATES" and (match := _NUMBERED.fullmatch(line)):
            labels.states[int(match[1])] = match[2]
        elif section == "VALUES" and types and (match := _NUMBERED.fullmatch(line)):
            whole = _SHORTENED.fullmatch(match[2])
            labels.values.update({(type_, int(match[1])): whole[1] if whole else match[2] for type_ in types})
    return labels


def read_levels(path: Path) -> dict[str, list[str]]:
    """Return the names at each level, such as NODE and THREAD, in order."""
    levels = defaultdict(list)
    level = ""
    for line in _lines(path):
        if match := _LEVEL.fullmatch(line):
            level = match[1].upper()
        elif line:
            levels[level].append(line)
    return dict(levels)


def _lines(path: Path) -> list[str]:
    return [line.strip() for _, line in numbered_lines(path)] if path.is_file() else []
