"""The jobs of a study of the cluster trace. The first upstream output of each is the converted trace."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from trimtab.analysis.cluster.anomalies import anomalies
from trimtab.analysis.cluster.parts import analyse_part, merge, specs_of
from trimtab.analysis.cluster.phases import cluster_loads
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.placements.causal import Setting
from trimtab.analysis.placements.costs import with_costs
from trimtab.execute import Inputs
from trimtab.model.result import Result
from trimtab.readers import alibaba
from trimtab.readers.alibaba.conversion import convert_alibaba
from trimtab.readers.alibaba.converted import is_converted, open_converted
from trimtab.storage.folders import staged
from trimtab.storage.results import write_result
from trimtab.stored import open_result
from trimtab.studies import needs
from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.replay.totals import known_loads, replay, settings_of
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.steps.studies import places_of


def conversion(request: Request, ledger: Ledger) -> None:
    options = Alibaba.model_validate(request.job.settings)
    trace = request.layout.path_of(options.trace)
    ledger.will_read(alibaba.READER.files(trace))
    with staged(request.job.output) as stage:
        if is_converted(trace):
            shutil.copytree(trace, stage, dirs_exist_ok=True)
        else:
            convert_alibaba(trace, stage, options.machine_memory_bytes)


def _opened(job: WorkflowJob) -> tuple[Alibaba, Windows]:
    options = Alibaba.model_validate(job.settings)
    return options, Windows(open_converted(job.upstream[0]), options)


def _parts(job: WorkflowJob) -> list[Result]:
    return [open_result(folder) for folder in job.upstream[1:]]


def _write_part(job: WorkflowJob, name: str, table: pd.DataFrame) -> None:
    """A range that lies outside the trace has no table."""
    write_result(Result("cluster-part", {name: table} if len(table.columns) else {}), job.output)


def cluster_load(request: Request, ledger: Ledger) -> None:
    job = request.job
    options, windows = _opened(job)
    write_result(analyse_part(windows, options.parts[job.part]), job.output)


def cluster_anomalies(request: Request, ledger: Ledger) -> None:
    job = request.job
    options, windows = _opened(job)
    _write_part(job, "anomalies", anomalies(windows, options.parts[job.part], specs_of(_parts(job))))


def cluster_merge(request: Request, ledger: Ledger) -> None:
    job = request.job
    options, windows = _opened(job)
    parts = _parts(job)
    loads = parts[: len(options.parts)]
    found = [part.tables["anomalies"] for part in parts[len(options.parts) :] if part.tables]
    write_result(merge(windows, loads, found, options.synthetic), job.output)


@contextmanager
def _settings(options: Alibaba, request: Request, ledger: Ledger) -> Iterator[list[Setting]]:
    assert options.replay
    with Inputs(places_of(request, ledger)) as inputs:
        balancers = inputs.provide(needs.Balancers(options.replay.strategies))
        yield settings_of(options.replay, balancers, inputs.provide(needs.Threads()))


def cluster_balance(request: Request, ledger: Ledger) -> None:
    job = request.job
    options, windows = _opened(job)
    assert options.replay
    loads = with_costs(cluster_loads(windows, options.parts[job.part]), options.replay)
    with _settings(options, request, ledger) as settings:
        _write_part(job, "known_loads", known_loads(loads, settings))


def cluster_replay(request: Request, ledger: Ledger) -> None:
    job = request.job
    options, windows = _opened(job)
    assert options.replay
    with _settings(options, request, ledger) as settings:
        result = replay(with_costs(cluster_loads(windows), options.replay), settings, options.replay.migration_cost)
    known = [part.tables["known_loads"] for part in _parts(job) if part.tables]
    result.tables["known_loads"] = pd.concat(known, ignore_index=True)
    result.summary["synthetic"] = options.synthetic
    write_result(result, job.output)
