"""`trimtab step ...`: the command behind each rule. Private to the workflow, and free to change."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trimtab.errors import InputError
from trimtab.workflow.bundle import STORE

if TYPE_CHECKING:
    from trimtab.cluster.windows import Windows
    from trimtab.config.studies import Alibaba
    from trimtab.tables import Result

app = typer.Typer()
Paths = Annotated[list[Path] | None, typer.Argument()]


def _write(result: "Result", out: Path) -> None:
    from trimtab.formats.results import write_result

    write_result(result, out)


def _write_part(name: str, table: Any, out: Path) -> None:
    from trimtab.tables import Result

    _write(Result("cluster-part", {name: table} if len(table.columns) else {}), out)


def _read(folders: list[Path] | None) -> list["Result"]:
    from trimtab.formats.results import read_result

    return [read_result(folder) for folder in folders or []]


def _located(source: Any, path: Path) -> Path:
    """A download of one file is that file; of several, their folder."""
    return path / source[0].name if isinstance(source, list) and len(source) == 1 else path


@app.command()
def download(settings: str, out: Path) -> None:
    from trimtab.config.studies import Download
    from trimtab.formats.download import download
    from trimtab.formats.results import staged

    with staged(out) as stage:
        download([Download(**file) for file in json.loads(settings)], stage)


@app.command()
def records(settings: str, out: Path, study: str, node: str, measure: bool = False) -> None:
    from trimtab.config.measuring import Clocks, Cpi
    from trimtab.measure.receipts import receipt

    model: type[Cpi | Clocks] = Cpi if study == "cpi" else Clocks
    receipt(STORE, model.model_validate_json(settings), node, measure).write(out)


@app.command()
def cpi(settings: str, out: Path, inputs: list[Path]) -> None:
    from trimtab.config.measuring import Cpi
    from trimtab.measure.collect import imported_cpi_result, measured_cpi_result
    from trimtab.measure.receipts import Receipt

    study = Cpi.model_validate_json(settings)
    files = [
        (_located(entry.source, path), entry) for entry, path in zip(study.counts, inputs, strict=bool(study.counts))
    ]
    if files:
        _write(imported_cpi_result(files, study.by), out)
    else:
        _write(measured_cpi_result([Receipt.read(path) for path in inputs], study), out)


@app.command()
def clocks(out: Path, receipts: list[Path]) -> None:
    from trimtab.measure.collect import clocks_result
    from trimtab.measure.receipts import Receipt

    _write(clocks_result([Receipt.read(path) for path in receipts]), out)


@app.command()
def replay(settings: str, out: Path, trace: Path, threads: int = 1) -> None:
    from trimtab.balance.frontier import replay_study
    from trimtab.balance.replay import settings_of
    from trimtab.config.studies import Replay
    from trimtab.formats.traces import read_loads

    study = Replay.model_validate_json(settings)
    loads = read_loads(_located(study.trace, trace), study.format)
    _write(replay_study(loads, settings_of(study, threads), study.migration_cost, threads), out)


@app.command()
def frequency(settings: str, out: Path, trace: Path, cpi_result: Paths = None) -> None:
    from trimtab.balance.frequency import frequency_replay
    from trimtab.config.studies import FittedShare, FrequencyReplay
    from trimtab.cpi.analysis import fitted_share
    from trimtab.formats.traces import read_loads

    study = FrequencyReplay.model_validate_json(settings)
    share: float | None
    if isinstance(asked := study.stall_share, FittedShare):
        share, basis = fitted_share(_read(cpi_result)[0], asked.workload, asked.where)
    else:
        share, basis = (None, "from the trace") if isinstance(asked, str) else (asked, "assumed")
    _write(frequency_replay(read_loads(_located(study.trace, trace), study.format), study, share, basis), out)


@app.command()
def imbalance(settings: str, out: Path, trace: Path, roster: Paths = None) -> None:
    from trimtab.config.studies import Imbalance
    from trimtab.formats.tasks_table import read_roster
    from trimtab.formats.traces import read_tasks
    from trimtab.imbalance.analysis import imbalance

    study = Imbalance.model_validate_json(settings)
    tasks = read_tasks(_located(study.trace, trace), study.format, study.time_unit, study.state_type)
    _write(imbalance(tasks, study, read_roster(roster[0]) if roster else None), out)


@app.command()
def compare(names: str, out: Path, runs: list[Path]) -> None:
    from trimtab.imbalance.analysis import compare

    _write(compare(dict(zip(json.loads(names), _read(runs), strict=True))), out)


@app.command()
def convert(settings: str, out: Path, trace: Path) -> None:
    import shutil

    from trimtab.config.studies import Alibaba
    from trimtab.formats.alibaba.conversion import convert_alibaba
    from trimtab.formats.alibaba.converted import is_converted
    from trimtab.formats.results import staged

    with staged(out) as stage:
        if is_converted(trace):
            shutil.copytree(trace, stage, dirs_exist_ok=True)
        else:
            convert_alibaba(trace, stage, Alibaba.model_validate_json(settings).machine_memory_bytes)


def _cluster(settings: str, converted: Path) -> tuple["Alibaba", "Windows"]:
    from trimtab.cluster.windows import Windows
    from trimtab.config.studies import Alibaba
    from trimtab.formats.alibaba.converted import open_converted

    study = Alibaba.model_validate_json(settings)
    return study, Windows(open_converted(converted), study)


@app.command()
def cluster_load(settings: str, out: Path, converted: Path, part: int) -> None:
    from trimtab.cluster.study import analyse_part

    study, windows = _cluster(settings, converted)
    _write(analyse_part(windows, study.parts[part]), out)


@app.command()
def cluster_anomalies(settings: str, out: Path, converted: Path, part: int, loads: list[Path]) -> None:
    from trimtab.cluster.anomalies import anomalies
    from trimtab.cluster.study import specs_of

    study, windows = _cluster(settings, converted)
    _write_part("anomalies", anomalies(windows, study.parts[part], specs_of(_read(loads))), out)


@app.command()
def cluster(settings: str, out: Path, converted: Path, parts: list[Path]) -> None:
    from trimtab.cluster.study import merge

    (study, windows), results = _cluster(settings, converted), _read(parts)
    loads, found = results[: len(study.parts)], results[len(study.parts) :]
    _write(merge(windows, loads, [part.tables["anomalies"] for part in found if part.tables], study.synthetic), out)


@app.command()
def cluster_known(settings: str, out: Path, converted: Path, part: int, threads: int = 1) -> None:
    from trimtab.balance.replay import known_loads, settings_of
    from trimtab.cluster.phases import cluster_loads

    study, windows = _cluster(settings, converted)
    assert study.replay
    known = known_loads(cluster_loads(windows, study.parts[part]), settings_of(study.replay, threads))
    _write_part("known_loads", known, out)


@app.command()
def cluster_replay(settings: str, out: Path, converted: Path, known: list[Path], threads: int = 1) -> None:
    import pandas as pd

    from trimtab.balance.replay import replay, settings_of
    from trimtab.cluster.phases import cluster_loads

    study, windows = _cluster(settings, converted)
    assert study.replay
    result = replay(cluster_loads(windows), settings_of(study.replay, threads), study.replay.migration_cost)
    result.tables["known_loads"] = pd.concat(
        [part.tables["known_loads"] for part in _read(known) if part.tables], ignore_index=True
    )
    result.summary["synthetic"] = study.synthetic
    _write(result, out)


@app.command()
def chapter(name: str, out: Path, result: Path) -> None:
    from trimtab.formats.results import staged
    from trimtab.report.chapter import write_chapter

    with staged(out) as stage:
        write_chapter(_read([result])[0], json.loads(name), f"{result.parent.name}/{result.name}", stage)


@app.command()
def figure(settings: str, out: Path, result: Path) -> None:
    from trimtab.config.figures import Figure
    from trimtab.formats.results import staged
    from trimtab.report.figures.render import write_declared

    with staged(out) as stage:
        try:
            write_declared(Figure.model_validate_json(settings), _read([result])[0], stage / out.name)
        except InputError as error:
            raise InputError(f"figures.{out.name}: {error}") from None


@app.command()
def manifest(settings: str, out: Path, inputs: int, receipts: int, files: list[Path]) -> None:
    """`files` holds that many inputs, that many receipts, and then the outputs."""
    from trimtab.config.root import Config
    from trimtab.formats.results import write_json
    from trimtab.workflow.manifest import build_manifest

    groups = files[:inputs], files[inputs : inputs + receipts], files[inputs + receipts :]
    write_json(build_manifest(Config.model_validate_json(settings), *groups), out)


@app.command()
def page(out: Path, manifest: Path, chapters: list[Path]) -> None:
    from trimtab.report.page import write_page
    from trimtab.workflow.manifest import read_manifest

    content = read_manifest(manifest)
    print(*write_page(content["config"]["title"], chapters, content, out.parent), sep="\n")
