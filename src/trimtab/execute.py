"""Running a study: from its options to its result. The commands, the workflow and the API all come through here."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from trimtab.analysis.cluster.phases import selected_loads
from trimtab.balancers import names, plug_ins
from trimtab.balancers.balancer import Balancer, built_in
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.readers.counts import read_runs
from trimtab.readers.long_traces import TraceFiles
from trimtab.readers.reader import Reader, ReadOptions, Trace
from trimtab.readers.tables.loads import read_loads_frames
from trimtab.readers.tables.source import Frame, TableSource
from trimtab.readers.tables.tasks import read_roster, read_tasks_table
from trimtab.readers.traces import loads_reader, read_trace, recognise, tasks_reader
from trimtab.stored import open_result
from trimtab.studies import needs, study_named
from trimtab.studies.study import Study
from trimtab.support.options import FileSource, InMemory, Section, Source
from trimtab.support.users_code import modules_under

if TYPE_CHECKING:
    from trimtab.measure.receipts import Receipt
    from trimtab.measure.settings.options import Campaign, Clocks


def _as_a_path(source: FileSource) -> Path:
    if not isinstance(source, str):
        raise InputError("only a config can name a download or an experiment; give the file's path")
    return Path(source)


def _no_receipts(settings: "Campaign | Clocks") -> list["Receipt"]:
    raise InputError("there is nothing to analyse: name the counts, or measure them")


@dataclass(frozen=True)
class Places:
    """Where a front end keeps the things that the options name."""

    path_of: Callable[[FileSource], Path] = _as_a_path
    result_folder: Callable[[str], Path] = Path
    receipts: Callable[["Campaign | Clocks"], list["Receipt"]] = _no_receipts
    threads: int | None = None
    """The number of threads; all CPUs if not given."""
    before_reading: Callable[[Sequence[Path]], None] = lambda files: None
    """A function to call with the user's files that are about to be read."""


def execute(study: Study[Any], options: Section, places: Places | None = None) -> Result:
    """Run a whole study in this process."""
    for stage in study.stages_for(options):
        if option := stage.only_with:
            raise InputError(
                f"{study.name}: in the workflow its {option} is a study of its own; give the trace to {option}()"
            )
    with Inputs(places or Places()) as inputs:
        return study.run(options, inputs.provide_all(study.needs(options)))


class Inputs(ExitStack):
    """Turns needs into values, which can be used until the `with` block ends."""

    def __init__(self, places: Places) -> None:
        super().__init__()
        self.places = places

    def provide_all(self, wanted: Mapping[str, needs.Need]) -> dict[str, Any]:
        return {name: self.provide(need) for name, need in wanted.items()}

    def provide(self, need: needs.Need) -> Any:
        match need:
            case needs.LoadsTrace():
                return selected_loads(self._loads(need), need.selection)
            case needs.TaskTrace():
                return self._tasks(need)
            case needs.ConvertedTrace():
                return self._converted(need)
            case needs.Roster():
                return read_roster(self._table(need.source, "roster")) if need.source else None
            case needs.CountsFiles():
                return read_runs([(self._table(file.source, "counts"), file.labels) for file in need.files])
            case needs.Records():
                return self._records(need.settings)
            case needs.Balancers():
                return self._balancers(need.strategies)
            case needs.Results():
                return {str(name): self._result(need, name) for name in need.names}
            case needs.Analysis():
                other = study_named(need.study)
                return lambda trace: execute(
                    other, other.options(trace=str(trace)), Places(threads=self.places.threads)
                )
            case needs.Threads():
                return self.places.threads or len(os.sched_getaffinity(0))
        raise TypeError(f"nothing provides {need}")

    def _records(self, settings: "Campaign | Clocks") -> Any:
        from trimtab.measure.collect import clock_records, measured_runs  # a tenth of a second that traces do without
        from trimtab.measure.settings.options import Campaign

        receipts = self.places.receipts(settings)
        if isinstance(settings, Campaign):
            return measured_runs(receipts, settings)
        return clock_records(receipts)

    def _scratch(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-")))

    def _read(self, reader: Reader, path: Path, options: ReadOptions) -> Any:
        self.places.before_reading(reader.files(path))
        return read_trace(reader, path, options)

    def _table(self, source: Source, option: str) -> TableSource:
        if isinstance(source, InMemory):
            return Frame(source.name, _value_of(source, pd.DataFrame, f"{option} must be a path or a data frame"))
        path = self.places.path_of(source)
        self.places.before_reading([path])
        return path

    def _loads(self, need: needs.LoadsTrace) -> Any:
        if not isinstance(need.source, InMemory):
            path = self.places.path_of(need.source)
            return self._read(loads_reader(path, need.format), path, ReadOptions(scratch=self._scratch))
        frames = _frames_of(need.source, ["objects", "pes", "comm", "phases"], bool(need.format))
        return read_loads_frames(frames["objects"], frames.get("pes"), frames.get("comm"), frames.get("phases"))

    def _tasks(self, need: needs.TaskTrace) -> Trace | TraceFiles:
        if not isinstance(need.source, InMemory):
            path = self.places.path_of(need.source)
            options = ReadOptions(need.time_unit, need.state_type, scratch=self._scratch)
            reader = tasks_reader(path, need.format)
            if reader.gives is not Tasks:
                return self._read(reader, path, options)
            self.places.before_reading(reader.files(path))
            files = TraceFiles(reader, path, options)
            return files if need.in_windows or files.is_long else files.tasks
        frames = _frames_of(need.source, ["tasks", "messages"], bool(need.format or need.time_unit or need.state_type))
        return read_tasks_table(frames["tasks"], frames.get("messages"))

    def _converted(self, need: needs.ConvertedTrace) -> Trace:
        if isinstance(need.source, InMemory):
            raise InputError(f"trace must be a path, but a {type(need.source.value).__name__} was given")
        path = self.places.path_of(need.source)
        options = ReadOptions(machine_memory_bytes=need.machine_memory_bytes, scratch=self._scratch)
        return self._read(recognise(path, need.format), path, options)

    def _result(self, need: needs.Results, name: str | InMemory) -> Result:
        if isinstance(name, InMemory):
            result = _value_of(name, Result, f"a result of {need.study}, or its folder, is needed")
        else:
            result = open_result(self.places.result_folder(name))
        if result.study not in need.studies:
            wanted = " or ".join(f"`trimtab {study}`" for study in need.studies)
            raise InputError(f"{name}: not a result of {wanted}, but of a {result.study} study")
        return result

    def _balancers(self, strategies: Sequence[str | InMemory]) -> list[Balancer]:
        distinct = {id(given.value) if isinstance(given, InMemory) else given: given for given in strategies}
        balancers = [self._balancer(strategy) for strategy in distinct.values()]
        taken = {names.BOUND, *names.built_in_names()}
        for balancer in balancers:
            if balancer.is_built_in:
                continue
            if balancer.name in taken:
                raise InputError(f"there is another strategy named {balancer.name}; give your function another name")
            taken.add(balancer.name)
        return balancers

    def _balancer(self, strategy: str | InMemory) -> Balancer:
        if isinstance(strategy, InMemory):
            return plug_ins.from_function(strategy.value)
        if strategy in names.built_in_names():
            return built_in(strategy)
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


def _value_of(given: InMemory, kinds: type | tuple[type, ...], wanted: str) -> Any:
    if not isinstance(given.value, kinds):
        raise InputError(f"{wanted}, but a {type(given.value).__name__} was given")
    return given.value


def _frames_of(trace: InMemory, names: list[str], has_reading_options: bool) -> dict[str, Frame]:
    """Return a trace's tables by name. The first of `names` is required, and a lone data frame is that table."""
    given = _value_of(trace, (pd.DataFrame, Mapping), "trace must be a path or a data frame")
    if has_reading_options:  # a data frame passes through no reader, so they would be ignored
        raise InputError("format, time_unit and state_type apply to files, but the trace is a data frame")
    first, *others = names
    tables = {first: given} if isinstance(given, pd.DataFrame) else given
    if first not in tables or set(tables) - set(names):
        raise InputError(f"the tables of a trace are {first}, and perhaps {', '.join(others)}; not {', '.join(tables)}")
    return {name: Frame(f"the data frame of {name}", rows) for name, rows in tables.items()}


def _sources_of(package: str) -> list[Path]:
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == package]
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
