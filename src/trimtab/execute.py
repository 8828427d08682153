"""From a study's options to its result. The commands, the workflow and the API all come through here."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from trimtab.balancers import names, plug_ins
from trimtab.balancers.balancer import Balancer, built_in
from trimtab.errors import InputError
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.model.result import Result
from trimtab.readers.counts import read_runs
from trimtab.readers.reader import Reader, ReadOptions, Trace
from trimtab.readers.tables.loads import loads_from
from trimtab.readers.tables.table import Frame, TableSource
from trimtab.readers.tables.tasks import read_roster, read_tasks_table
from trimtab.readers.traces import loads_reader, read_trace, recognise, tasks_reader
from trimtab.stored import open_result
from trimtab.studies import needs
from trimtab.studies.study import Study
from trimtab.support.options import Section, Source
from trimtab.support.users_code import modules_under

if TYPE_CHECKING:
    from trimtab.measure.receipts import Receipt


def _as_a_path(source: Source) -> Path:
    if not isinstance(source, str):
        raise InputError("only a config can name a download; fetch the file, and give its path")
    return Path(source)


def _no_receipts(settings: Campaign | Clocks) -> list["Receipt"]:
    raise InputError("there is nothing to analyse: name the counts, or measure them")


@dataclass(frozen=True)
class Places:
    """Where a front end keeps the things that the options name."""

    path_of: Callable[[Source], Path] = _as_a_path
    result_folder: Callable[[str], Path] = Path
    receipts: Callable[[Campaign | Clocks], list["Receipt"]] = _no_receipts
    in_memory: Mapping[str, Any] = field(default_factory=dict)
    """The API's data frames, results and functions, by the text that stands for each in the options."""
    threads: int | None = None
    """All of the CPUs if not given."""
    before_reading: Callable[[Sequence[Path]], None] = lambda files: None
    """Is told of the user's files that are about to be read."""


def execute(study: Study[Any], options: Section, places: Places | None = None) -> Result:
    with Inputs(places or Places()) as inputs:
        return study.run(options, {name: inputs.provide(need) for name, need in study.needs(options).items()})


class Inputs(ExitStack):
    """Turns needs into values, which can be used until the `with` block ends."""

    def __init__(self, places: Places) -> None:
        super().__init__()
        self.places = places

    def provide(self, need: needs.Need) -> Any:
        match need:
            case needs.LoadsTrace():
                return self._loads(need)
            case needs.TaskTrace():
                return self._tasks(need)
            case needs.ClusterTrace():
                path = self.places.path_of(need.source)
                options = ReadOptions(machine_memory_bytes=need.machine_memory_bytes, scratch=self._scratch)
                return self._read(recognise(path, "alibaba"), path, options)
            case needs.Roster():
                return read_roster(self._table(need.source)) if need.source else None
            case needs.CountsFiles():
                return read_runs([(self._table(file.source), file.labels) for file in need.files])
            case needs.Records():
                return self._records(need.settings)
            case needs.Balancers():
                return self._balancers(need.strategies)
            case needs.Results():
                return {name: self._result(need.studies, name) for name in need.names}
            case needs.Threads():
                return self.places.threads or len(os.sched_getaffinity(0))
        raise TypeError(f"nothing provides {need}")

    def _records(self, settings: Campaign | Clocks) -> Any:
        from trimtab.measure.collect import clock_records, measured_runs  # a tenth of a second that traces do without

        receipts = self.places.receipts(settings)
        if isinstance(settings, Campaign):
            return measured_runs(receipts, names_nodes=bool(settings.nodes))
        return clock_records(receipts)

    def _given(self, source: Source) -> Any:
        return self.places.in_memory.get(source) if isinstance(source, str) else None

    def _scratch(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-")))

    def _read(self, reader: Reader, path: Path, options: ReadOptions) -> Trace:
        self.places.before_reading(reader.files(path))
        return read_trace(reader, path, options)

    def _table(self, source: Source) -> TableSource:
        if (rows := self._given(source)) is not None:
            return Frame(str(source), rows)
        path = self.places.path_of(source)
        self.places.before_reading([path])
        return path

    def _loads(self, need: needs.LoadsTrace) -> Trace:
        given = self._given(need.source)
        if given is None:
            path = self.places.path_of(need.source)
            return self._read(loads_reader(path, need.format), path, ReadOptions(scratch=self._scratch))
        tables = {"objects": given} if isinstance(given, pd.DataFrame) else given
        if "objects" not in tables or set(tables) - {"objects", "pes", "comm"}:
            raise InputError(f"the tables of a trace are objects, and perhaps pes and comm; not {', '.join(tables)}")
        frames = {name: Frame(f"the data frame of {name}", rows) for name, rows in tables.items()}
        return loads_from(frames["objects"], frames.get("pes"), frames.get("comm"))

    def _tasks(self, need: needs.TaskTrace) -> Trace:
        given = self._given(need.source)
        if isinstance(given, pd.DataFrame):
            return read_tasks_table(self._table(need.source))
        if given is not None:
            if "tasks" not in given or set(given) - {"tasks", "messages"}:
                raise InputError(f"the tables of a trace are tasks, and perhaps messages; not {', '.join(given)}")
            frames = {name: Frame(f"the data frame of {name}", rows) for name, rows in given.items()}
            return read_tasks_table(frames["tasks"], frames.get("messages"))
        path = self.places.path_of(need.source)
        options = ReadOptions(need.time_unit, need.state_type, scratch=self._scratch)
        return self._read(tasks_reader(path, need.format), path, options)

    def _result(self, studies: Sequence[str], name: str) -> Result:
        result = self._given(name) or open_result(self.places.result_folder(name))
        if result.study not in studies:
            wanted = " or ".join(f"`trimtab {study}`" for study in studies)
            raise InputError(f"{name}: not a result of {wanted}, but of a {result.study} study")
        return result

    def _balancers(self, strategies: Sequence[str]) -> list[Balancer]:
        balancers = [self._balancer(strategy) for strategy in dict.fromkeys(strategies)]
        taken = {names.BOUND, *names.built_in_names()}
        for balancer in balancers:
            if balancer.is_built_in:
                continue
            if balancer.name in taken:
                raise InputError(f"there is another strategy named {balancer.name}; give your function another name")
            taken.add(balancer.name)
        return balancers

    def _balancer(self, strategy: str) -> Balancer:
        if strategy in names.built_in_names():
            return built_in(strategy)
        if (function := self._given(strategy)) is not None:
            return plug_ins.from_function(function)
        if file := names.plug_in_file(strategy):
            path = self.places.path_of(file).resolve()
            if not path.is_file():
                raise InputError(f"{file}: no such file, for the strategy {strategy}")
            self.places.before_reading([path])
            # What it imports from its folder is known only once it has run.
            self.callback(lambda: self.places.before_reading(modules_under(path.parent)))
            return plug_ins.from_file(path, strategy.rpartition(":")[2])
        if strategy not in names.installed():
            raise InputError(f"unknown strategy {strategy!r}")
        point = names.installed()[strategy]
        self.callback(lambda: self.places.before_reading(_sources_of(point.module.partition(".")[0])))
        return plug_ins.from_entry_point(point)


def _sources_of(package: str) -> list[Path]:
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == package]
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
