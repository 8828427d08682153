"""The jobs of declared figures and tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trimtab.balancers.balancer import built_in
from trimtab.balancers.names import built_in_names
from trimtab.config.figures import Figure, Member, PaperSettings
from trimtab.errors import InputError
from trimtab.report.paper.data import NamedResult, typed_parts
from trimtab.report.paper.declared import PLOT, DeclaredTable
from trimtab.report.paper.files import write_declared, write_plot, write_table
from trimtab.report.paper.scripts import write_scripted
from trimtab.storage.folders import staged
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.support.users_code import modules_under
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request, WorkflowJob


def paper_figure(request: Request, ledger: Ledger) -> None:
    job = request.job
    settings = PaperSettings.model_validate(job.settings)
    figure = Figure.model_validate(settings.declared)
    results = _open_results(settings.members, job.upstream)
    with _stem_of(job, "figures") as stem:
        if figure.script_file:
            file = request.layout.path_of(figure.script_file).resolve()
            ledger.will_read([file])
            write_scripted(figure, file, results, job.name, stem)
            # What it imports from its folder, or from the study's, is known only once it has run.
            ledger.will_read([*modules_under(file.parent), *modules_under(request.layout.base)])
        elif figure.kind == PLOT:
            write_plot(figure, results, job.name, stem, _strategy_colours() if figure.colour == "strategy" else {})
        else:
            result = results[0].result
            write_declared(figure, study_named(result.study).figures(), result, stem, job.name)


def paper_table(request: Request, ledger: Ledger) -> None:
    job = request.job
    settings = PaperSettings.model_validate(job.settings)
    table = DeclaredTable.model_validate(settings.declared)
    results = _open_results(settings.members, job.upstream)
    with _stem_of(job, "tables") as stem:
        write_table(table, results, job.name, stem)


@contextmanager
def _stem_of(job: WorkflowJob, key: str) -> Iterator[Path]:
    with staged(job.output) as stage:
        try:
            yield stage / job.output.name
        except InputError as error:
            raise InputError(f"{key}.{job.name}: {error}") from None


def _open_results(members: Sequence[Member], folders: Sequence[Path]) -> list[NamedResult]:
    """Open the results, labelled by their names, or by `study/name` where two kinds of study share a name."""
    references = [f"{member.key}/{member.name}" for member in members]
    are_distinct = len({member.name for member in members}) == len(members)
    all_parts = typed_parts([member.parts for member in members])
    named = []
    for member, reference, parts, folder in zip(members, references, all_parts, folders, strict=True):
        prefix = "" if are_distinct else f"{member.key}/"
        labels = {"study": prefix + member.study, "result": prefix + member.name, **parts}
        result = open_result(folder)
        study = study_named(result.study)
        named.append(NamedResult(reference, result, labels, study.marks, study.settings))
    return named


def _strategy_colours() -> dict[str, str]:
    return {name: colour for name in built_in_names() if (colour := built_in(name).colour)}
