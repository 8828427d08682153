"""Naming a recording's addresses while the program's files are still as they ran, with binutils."""

import bisect
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePath

import pandas as pd

from trimtab.readers.recording.folder import Place
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.index import Index
from trimtab.readers.recording.job import RecordedJob
from trimtab.readers.recording.places import NO_MODULE, call_instructions, located
from trimtab.readers.recording.streams import skimmed

_FUNCTION = re.compile(r"^([^\s@]+)\S* [TtWwi] ([0-9a-f]+) ([0-9a-f]+)$", re.MULTILINE)
_CLONE = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")
_IN_A_FORTRAN_MODULE = re.compile(r"^__(\w+?)_MOD_(\w+)")


def places_in(jobs: Sequence[Path]) -> dict[str, dict[int, Place]]:
    found = pd.concat([table for job in jobs for table in _addresses(RecordedJob(skimmed(Index(job))))])
    found = found[found["module"] != NO_MODULE].groupby(["module", "offset"], as_index=False)["is_site"].any()
    places = {}
    for module, own in found.groupby("module"):
        offsets = own["offset"].to_list()
        functions = _functions(module, offsets)
        lines = _lines(module, own["offset"][own["is_site"]].to_list())
        named = [offset for offset in offsets if offset in functions or offset in lines]
        places[module] = {offset: Place(function=functions.get(offset), line=lines.get(offset)) for offset in named}
    return places


def _addresses(job: RecordedJob) -> list[pd.DataFrame]:
    samples = job.streams[Record.SAMPLE]
    blocked = job.streams[Record.BLOCKED]
    others = [
        located(job, samples, samples["address"]),
        located(job, blocked, blocked["callee"]),
        call_instructions(job, blocked),
    ]
    sites = call_instructions(job, job.streams[Record.SITE])
    return [sites.assign(is_site=True), *(table.drop_duplicates().assign(is_site=False) for table in others)]


def _functions(module: str, offsets: Sequence[int]) -> dict[int, str]:
    """Return the function at each offset that lies in one.

    addr2line would give a stripped library's nearest exported symbol. nm has sizes, which rule that out.
    """
    listing = "".join(tool_output(["nm", "--defined-only", "--portability", *table, module]) for table in ([], ["-D"]))
    symbols = [(int(start, 16), int(size, 16), name) for name, start, size in _FUNCTION.findall(listing)]
    # Of several names for one function, the shortest is the one that programs call.
    symbols.sort(key=lambda symbol: (symbol[0], -len(symbol[2])))
    found = {}
    for offset in offsets:
        at = bisect.bisect_right(symbols, offset, key=lambda symbol: symbol[0]) - 1
        if at >= 0 and offset < symbols[at][0] + symbols[at][1]:
            found[offset] = _CLONE.sub("", symbols[at][2])
    names = tool_output(["c++filt", "--no-params"], "\n".join(found.values())).splitlines() or found.values()
    return {offset: _IN_A_FORTRAN_MODULE.sub(r"\1::\2", name) for offset, name in zip(found, names, strict=True)}


def _lines(module: str, offsets: Sequence[int]) -> dict[int, str]:
    answers = tool_output(["addr2line", "--exe", module], "\n".join(map(hex, offsets))) if offsets else ""
    lines = (re.match(r"([^?].*):([1-9]\d*)", answer) for answer in answers.splitlines())
    return {offset: f"{PurePath(line[1]).name}:{line[2]}" for offset, line in zip(offsets, lines, strict=False) if line}


def tool_output(command: list[str], given: str = "") -> str:
    """Return what a tool prints; nothing if it fails, as for a file that has no symbols or is only on another node."""
    return subprocess.run(command, input=given, capture_output=True, text=True, errors="replace").stdout
