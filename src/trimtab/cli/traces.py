"""Commands on traces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trimtab.cli.shared import Out, given, opened_cluster, tell
from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.cluster.windows import Windows
    from trimtab.tables import Loads

app = typer.Typer()
Option = typer.Option
Trace = Annotated[Path, typer.Argument(metavar="TRACE", help="A file or folder.")]
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="loads, charm, vt, tasks, paje, pj_dump, chrome, otf2 or alibaba, if not recognised.",
    ),
]
MaxMoves = Annotated[str | None, Option(metavar="N|P%", help="Migrations allowed at each step.")]
Candidates = Annotated[
    int, Option(min=1, metavar="P", help="Limit greedy-refine to its first P candidates, as on P PEs.")
]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="Threads for greedy-refine; all CPUs by default.")]
TimeUnit = Annotated[str | None, Option(metavar="s|ms|us|ns", help="Paje: the unit of its times.")]
StateType = Annotated[str | None, Option(metavar="NAME", help="Paje: the state type that holds the tasks.")]
StartS = Annotated[int | None, Option(metavar="S", help="Alibaba: the start of the time range.")]
EndS = Annotated[int | None, Option(metavar="S", help="Alibaba: its end.")]
WindowS = Annotated[int | None, Option(metavar="S", help="Alibaba: the width of a phase; 60 by default.")]
Machines = Annotated[list[str] | None, Option("--machine", metavar="PATTERN", help="Alibaba: only these machines.")]
Domains = Annotated[
    list[str] | None, Option("--failure-domain", metavar="ID", help="Alibaba: only this failure_domain_1.")
]


@contextmanager
def _windows(trace: Path, chosen: dict[str, Any]) -> Iterator["Windows"]:
    from trimtab.cluster.windows import Windows
    from trimtab.config.studies import ClusterSelection

    with opened_cluster(trace) as cluster:
        whole = dict(zip(("start_s", "end_s"), cluster.span_s, strict=True))
        yield Windows(cluster, ClusterSelection.checked(whole | chosen, "the options"))


def _refuse_options(options: dict[str, Any], applies_to: str) -> None:
    if options:
        raise InputError(f"the option {next(iter(options)).replace('_', '-')} applies to {applies_to} only")


@contextmanager
def _loads(trace: Path, trace_format: str | None, chosen: dict[str, Any]) -> Iterator["Loads"]:
    from trimtab.formats.traces import ALIBABA, read_loads, recognise

    if recognise(trace, trace_format) != ALIBABA:
        _refuse_options(chosen, "the Alibaba trace")
        yield read_loads(trace, trace_format)
        return
    from trimtab.cluster.phases import cluster_loads

    with _windows(trace, chosen) as windows:
        yield cluster_loads(windows)


@app.command()
def convert(
    trace: Trace,
    out: Out,
    trace_format: Format = None,
    time_unit: TimeUnit = None,
    state_type: StateType = None,
    machine_memory_bytes: Annotated[
        float | None, Option(min=1, metavar="N", help="Alibaba: the largest machine's memory.")
    ] = None,
) -> None:
    """Turn a trace into trimtab's tables."""
    from trimtab.formats import traces
    from trimtab.formats.alibaba.conversion import convert_alibaba
    from trimtab.formats.loads_table import loads_as_tables
    from trimtab.formats.results import staged, write_result
    from trimtab.formats.tasks_table import tasks_as_tables

    name = traces.recognise(trace, trace_format)
    if name == traces.ALIBABA:
        with staged(out, [trace]) as stage:
            convert_alibaba(trace, stage, machine_memory_bytes)
        return
    _refuse_options(given(machine_memory_bytes=machine_memory_bytes), "the Alibaba trace")
    if name in traces.LOAD_READERS:
        result = loads_as_tables(traces.read_loads(trace, name))
    else:
        result = tasks_as_tables(traces.read_tasks(trace, name, time_unit, state_type))
    write_result(result, out, [trace])
    tell(result)


@app.command()
def balance(
    trace: Trace,
    strategy: Annotated[
        str, Option(metavar="NAME", help="none, greedy, refine, greedy-refine, greedy-refine-v8 or trim.")
    ],
    out: Out,
    phase: Annotated[int | None, Option(metavar="N", help="Only the phase with this id.")] = None,
    max_moves: MaxMoves = None,
    max_load: Annotated[
        float | None, Option(metavar="X", help="trim: reach this load with the fewest migrations.")
    ] = None,
    write_vt: Annotated[
        bool, Option("--write-vt", help="Also write a vt trace's new placement as vt files, in DIR/vt.")
    ] = False,
    candidates: Candidates = 225,
    threads: Threads = None,
    trace_format: Format = None,
    start_s: StartS = None,
    end_s: EndS = None,
    window_s: WindowS = None,
    machines: Machines = None,
    failure_domains: Domains = None,
) -> None:
    """Balance each phase from its recorded placement, with its loads known."""
    from trimtab.balance import known_loads
    from trimtab.balance.strategies import Limits, check_strategy
    from trimtab.formats import vt
    from trimtab.formats.results import staged, write_into
    from trimtab.formats.traces import recognise
    from trimtab.report.sections.replay import balance_section

    check_strategy(strategy := strategy.lower())
    limits = Limits(max_moves, max_load, candidates, threads or len(os.sched_getaffinity(0)))
    _refuse_options({"write_vt": True} if write_vt and recognise(trace, trace_format) != "vt" else {}, "vt traces")
    chosen = given(start_s=start_s, end_s=end_s, window_s=window_s, machines=machines, failure_domains=failure_domains)
    with _loads(trace, trace_format, chosen) as loads:
        result = known_loads.balance(loads, strategy, limits, phase)
    with staged(out, [trace]) as stage:
        if write_vt:
            vt.write_vt(trace, result.tables["mapping"], result.tables["summary"]["phase"].to_list(), stage / "vt")
        write_into(result, stage)
    tell(result, balance_section)


@app.command()
def replay(
    trace: Trace,
    out: Out,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Any of balance's, or recorded. By default none, greedy, greedy-refine and trim."),
    ] = None,
    period: Annotated[
        list[int] | None, Option(metavar="K", help="Balance after every K-th phase; 1 by default.")
    ] = None,
    max_moves: Annotated[list[str] | None, Option(metavar="N|P%", help="Migrations allowed at each step.")] = None,
    migration_cost: Annotated[
        float, Option(metavar="X", help="What one migration adds to the total, in the trace's unit.")
    ] = 0.0,
    candidates: Candidates = 225,
    threads: Threads = None,
    trace_format: Format = None,
    start_s: StartS = None,
    end_s: EndS = None,
    window_s: WindowS = None,
    machines: Machines = None,
    failure_domains: Domains = None,
) -> None:
    """Replay a trace causally, and recommend a setting. Repeat --strategy, --period or --max-moves for a grid."""
    from trimtab.balance import replay as study
    from trimtab.balance.strategies import Limits
    from trimtab.config.studies import Grid
    from trimtab.formats.results import write_result
    from trimtab.report.sections.replay import replay_section

    grid = Grid.checked(given(strategies=strategy, periods=period, migration_cost=migration_cost), "the options")
    cpus = threads or len(os.sched_getaffinity(0))
    budgets = [Limits(moves, None, candidates, cpus) for moves in max_moves or ()] or [
        Limits(None, None, candidates, cpus)
    ]
    chosen = given(start_s=start_s, end_s=end_s, window_s=window_s, machines=machines, failure_domains=failure_domains)
    with _loads(trace, trace_format, chosen) as loads:
        result = study.replay(loads, study.grid(grid.strategies, grid.periods, budgets), grid.migration_cost)
    write_result(result, out, [trace])
    tell(result, replay_section)


@app.command()
def imbalance(
    trace: Trace,
    out: Out,
    step: Annotated[float | None, Option(metavar="MS", help="The step width; a round one by default.")] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="homogeneous, power or heterogeneous; all by default.")
    ] = None,
    power_task: Annotated[str | None, Option(metavar="KIND", help="The kind that sets each resource's power.")] = None,
    roster: Annotated[Path | None, Option(metavar="FILE", help="The resources that could have run tasks.")] = None,
    compat: Annotated[str | None, Option(metavar="starvz", help="Reproduce StarVZ 0.8.4, quirks included.")] = None,
    busy: Annotated[list[str] | None, Option(metavar="PATTERN", help="Only these kinds count as busy.")] = None,
    idle: Annotated[list[str] | None, Option(metavar="PATTERN", help="These kinds are waiting too.")] = None,
    from_ms: Annotated[float | None, Option(metavar="MS", help="The start of the time range.")] = None,
    to_ms: Annotated[float | None, Option(metavar="MS", help="Its end.")] = None,
    trace_format: Format = None,
    time_unit: TimeUnit = None,
    state_type: StateType = None,
    start_s: StartS = None,
    end_s: EndS = None,
    machines: Machines = None,
    failure_domains: Domains = None,
) -> None:
    """Compute imbalance over time, and name the stragglers."""
    from trimtab.config.studies import Imbalance
    from trimtab.formats.results import write_result
    from trimtab.formats.tasks_table import read_roster
    from trimtab.formats.traces import ALIBABA, read_tasks, recognise
    from trimtab.imbalance import analysis
    from trimtab.report.sections.cluster import cluster_section
    from trimtab.report.sections.imbalance import imbalance_section

    for_tasks = given(
        power_task=power_task, compat=compat, busy=busy, idle=idle, from_ms=from_ms, to_ms=to_ms, time_unit=time_unit
    )
    options = Imbalance.checked(for_tasks | given(trace=str(trace), step_ms=step, models=model), "the options")
    chosen = given(start_s=start_s, end_s=end_s, machines=machines, failure_domains=failure_domains)
    if recognise(trace, trace_format) == ALIBABA:
        from trimtab.cluster.study import cluster_imbalance

        _refuse_options(for_tasks | given(roster=roster, state_type=state_type), "task traces")
        if (step or 0) % 1000 or "homogeneous" not in options.models:
            raise InputError(
                "the Alibaba trace has whole seconds and equal machines: use the homogeneous model, and a step such "
                "as 60000"
            )
        with _windows(trace, chosen | given(window_s=step and step / 1000)) as windows:
            result, section = cluster_imbalance(windows), cluster_section
    else:
        _refuse_options(chosen, "the Alibaba trace")
        members = read_roster(roster) if roster else None
        tasks = read_tasks(trace, trace_format, options.time_unit, state_type)
        result, section = analysis.imbalance(tasks, options, members), imbalance_section
    write_result(result, out, [trace, *filter(None, [roster])])
    tell(result, section)


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RESULT...", help="Two or more folders that imbalance wrote.")],
    out: Out,
) -> None:
    """Set runs side by side."""
    from trimtab.formats.results import read_result, write_result
    from trimtab.imbalance import analysis
    from trimtab.report.sections.imbalance import compare_section

    if len(set(runs)) < 2:
        raise InputError("name two or more results to compare")
    result = analysis.compare({str(run): read_result(run) for run in runs})
    write_result(result, out, runs)
    tell(result, compare_section)
