"""From the addresses in a recording to the files that they lie in, and to names."""

from collections.abc import Mapping
from functools import cache
from pathlib import PurePath

import numpy as np
import pandas as pd

from trimtab.model.calls import FAILED_POLLS, Library, call_named
from trimtab.readers.recording.folder import Place
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.frames import nearest, picked
from trimtab.readers.recording.job import RecordedJob

NO_MODULE = ""


def located(job: RecordedJob, records: pd.DataFrame, address: pd.Series) -> pd.DataFrame:
    """Return each address's `module`, which is the path of a program or library, and its `offset` in that.

    A library may be closed, and another take its place. So the thread's last list of modules before the record counts.
    """
    if records.empty:
        return pd.DataFrame({"module": pd.array([], "str"), "offset": np.empty(0, int)})
    modules = job.streams[Record.MODULE].assign(path=job.streams.text_before(Record.MODULE))
    begins_a_list = np.diff(modules["position"], prepend=-3) > 2  # each module follows its path
    modules = modules.assign(listing=np.cumsum(begins_a_list), time=modules["low"])
    listing = np.searchsorted(modules["position"][begins_a_list], records["position"])
    uses = pd.DataFrame({"file": records["file"].to_numpy(), "listing": listing, "address": address.to_numpy()})
    found = nearest(uses, "address", modules, ["file", "listing"], "backward")
    found[uses["address"] >= picked(modules["high"], found)] = -1
    paths = np.append(modules["path"].to_numpy(object), NO_MODULE)
    return pd.DataFrame({"module": paths[found], "offset": uses["address"] - picked(modules["base"], found, 0)})


def call_instructions(job: RecordedJob, returning: pd.DataFrame) -> pd.DataFrame:
    """Locate the instructions that made these calls.

    A call is recorded by where it returns to, which may be the next line or even the next function.
    """
    return located(job, returning, returning["address"] - 1)


class Names:
    """The kinds of work that addresses stand for."""

    def __init__(self, job: RecordedJob, places: Mapping[str, Mapping[int, Place]]) -> None:
        self._job = job
        self._places = places

    def _place(self, module: str, offset: int) -> Place | None:
        return self._places.get(module, {}).get(offset)

    def _functions(self, where: pd.DataFrame) -> pd.Series:
        """Return the function at each place; missing where there is no symbol."""
        function_at = cache(self._function)
        return pd.Series(list(map(function_at, where["module"].tolist(), where["offset"].tolist())), dtype="str")

    def _function(self, module: str, offset: int) -> str | None:
        place = self._place(module, offset)
        return _as_work(place.function) if place and place.function else None

    def of_sites(self) -> pd.DataFrame:
        """Return each site's `module`, and a `kind` for the work that leads up to it."""
        sites = self._job.sites
        where = call_instructions(self._job, sites)
        calls = ["polling" if name == FAILED_POLLS else name for name in sites["name"]]
        rows = zip(calls, where["module"], where["offset"], strict=True)
        return where.assign(kind=[f"the work before {call} {self._words(*place)}" for call, *place in rows])

    def _words(self, module: str, offset: int) -> str:
        place = self._place(module, offset) or Place()
        at = f"at {place.line}" if place.line else f"at {PurePath(module).name}+{offset:#x}"
        return f"in {place.function} {at}" if place.function else at

    def of_samples(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Return each sample's `module`, and its `function` if that is known."""
        where = located(self._job, samples, samples["address"])
        return where.assign(function=self._functions(where))

    def of_blocked(self, blocked: pd.DataFrame) -> pd.Series:
        """Return the function that slept or did the I/O, if that is known."""
        callee = self._functions(located(self._job, blocked, blocked["callee"]))
        return callee.fillna(self._functions(call_instructions(self._job, blocked)))


def _as_work(function: str) -> str:
    """Return a function's name as a kind of work.

    A function of the program's may be named like a call, and must not pass for one.
    """
    return function if call_named(function).library == Library.NONE else f"the function {function}"
