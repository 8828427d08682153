"""The jobs of declared figures and tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure as Canvas

from trimtab.balancers.balancer import built_in
from trimtab.balancers.names import built_in_names
from trimtab.config.figures import Figure, Member, PaperSettings
from trimtab.errors import InputError
from trimtab.report.figures.marks import joined
from trimtab.report.paper.data import NamedResult, rows_of, typed_parts
from trimtab.report.paper.declared import PLOT, DeclaredTable
from trimtab.report.paper.files import write_declared, write_figure, write_table
from trimtab.report.paper.labels import Renamer
from trimtab.storage.folders import staged
from trimtab.storage.results import write_csv
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.support.users_code import modules_under
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.steps.marks import marks_of
from trimtab.workflow.steps.scripts import write_scripted


def paper_figure(request: Request, ledger: Ledger) -> None:
    job = request.job
    settings = PaperSettings.model_validate(job.settings)
    figure = Figure.model_validate(settings.declared)
    results = _named(settings.members, job.upstream)
    with _stem_of(job, "figures") as stem:
        if figure.script_file:
            file = request.layout.path_of(figure.script_file).resolve()
            ledger.will_read([file])
            write_scripted(figure, file, results, job.name, stem)
            # What it imports from its folder, or from the study's, is known only once it has run.
            ledger.will_read([*modules_under(file.parent), *modules_under(request.layout.base)])
        elif figure.kind == PLOT:
            write_plot(figure, results, job.name, stem)
        else:
            result = results[0].result
            write_declared(figure, study_named(result.study).figures(), result, stem, job.name)


def paper_table(request: Request, ledger: Ledger) -> None:
    job = request.job
    settings = PaperSettings.model_validate(job.settings)
    table = DeclaredTable.model_validate(settings.declared)
    results = _named(settings.members, job.upstream)
    with _stem_of(job, "tables") as stem:
        rows = rows_of(table, results)
        write_table(table, rows, _mark(results, rows, table.columns), job.name, stem)


@contextmanager
def _stem_of(job: WorkflowJob, key: str) -> Iterator[Path]:
    with staged(job.output) as stage:
        try:
            yield stage / job.output.name
        except InputError as error:
            raise InputError(f"{key}.{job.name}: {error}") from None


def _named(members: Sequence[Member], folders: Sequence[Path]) -> list[NamedResult]:
    """Results go by their names, or by `study/name` where two studies of different kinds share one."""
    references = [f"{member.key}/{member.name}" for member in members]
    are_distinct = len({member.name for member in members}) == len(members)
    all_parts = typed_parts([member.parts for member in members])
    named = []
    for member, reference, parts, folder in zip(members, references, all_parts, folders, strict=True):
        prefix = "" if are_distinct else f"{member.key}/"
        labels = {"study": prefix + member.study, "result": prefix + member.name, **parts}
        named.append(NamedResult(reference, open_result(folder), labels))
    return named


def _mark(results: Sequence[NamedResult], rows: pd.DataFrame, shown: Sequence[str]) -> str:
    marks = []
    for named in results:
        own = rows[rows["result"] == named.labels["result"]]
        if len(own):
            marks += marks_of(named.result, own, [name for name in shown if name not in named.labels])
    return joined(marks)


def write_plot(figure: Figure, results: Sequence[NamedResult], name: str, stem: Path) -> None:
    from trimtab.report.paper.plot import draw_plot, plot_of  # seaborn takes a second to import

    rows = rows_of(figure, results)
    plot = plot_of(figure, rows)
    shown = figure.y if plot.number_keys == ["y"] else [plot.columns[key] for key in plot.number_keys]
    if plot.shows_numbers("x"):
        shown = list(dict.fromkeys([*shown, plot.columns["x"]]))
    mark = joined([_mark(results, rows, shown), plot.omissions])
    colours = _strategy_colours() if figure.colour == "strategy" else {}

    def draw(canvas: Canvas, renamed: Renamer) -> str:
        draw_plot(canvas, plot, renamed, colours)
        return mark

    write_figure(figure, draw, name, stem)
    kept = [*results[0].labels, *plot.columns.values(), *figure.select, "basis"]
    write_csv(plot.rows[[column for column in dict.fromkeys(kept) if column in plot.rows]], stem.with_suffix(".csv"))


def _strategy_colours() -> dict[str, str]:
    return {name: colour for name in built_in_names() if (colour := built_in(name).colour)}
