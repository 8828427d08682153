"""Every job that a config asks for. What a study needs is the only statement of what it depends on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue

from trimtab.config.figures import PaperSettings
from trimtab.config.root import Config
from trimtab.report.paper.declared import Exhibit
from trimtab.storage.checksums import digest
from trimtab.studies.needs import Balancers, ConvertedTrace, Parts, Records, Results
from trimtab.studies.study import Stage, Study
from trimtab.support.options import FileSource, KeptByARun
from trimtab.workflow.jobs import Conversion, Step, WorkflowJob
from trimtab.workflow.layout import Layout, portable
from trimtab.workflow.measuring import build_jobs, output_job, records_jobs

MANY_RESULTS = 20
DRAWN_OF_MANY = 5
"""A result's figures take most of its time and of its share of the page, and nobody looks at hundreds."""


def jobs_of(config: Config, layout: Layout) -> dict[Path, WorkflowJob]:
    """Return every job, by its first output. Studies that share a download or a conversion share its job."""
    jobs = [job for entry in config.stages() for job in _stage_jobs(*entry, config, layout)]
    shown = [*_chapter_jobs(config, layout), *_paper_jobs(config, layout)]
    jobs += shown
    manifest = WorkflowJob(
        step="manifest",
        outputs=[layout.manifest],
        upstream=list(dict.fromkeys(job.output for job in jobs)),
        settings=_given(config, without={"measure"}),
    )
    page = WorkflowJob(
        step="page",
        outputs=[layout.page, layout.numbers],
        upstream=[layout.manifest, *(job.output for job in shown)],
    )
    return {job.output: job for job in [*jobs, manifest, page]}


def _given(options: BaseModel, without: set[str] | None = None) -> JsonValue:
    return options.model_dump(mode="json", exclude=without, exclude_defaults=True)


def _local(sources: Sequence[FileSource], layout: Layout) -> list[str]:
    return list(dict.fromkeys(portable(layout.path_of(source)) for source in sources if isinstance(source, str)))


def _download_jobs(sources: Sequence[FileSource], layout: Layout) -> list[WorkflowJob]:
    return [
        WorkflowJob(step="download", outputs=[layout.downloads(files)], settings=[_given(file) for file in files])
        for files in sources
        if isinstance(files, list)
    ]


def _conversion_job(need: ConvertedTrace, downloads: Sequence[WorkflowJob], layout: Layout) -> WorkflowJob:
    [(_, source)] = need.sources()
    settings = Conversion(trace=source, format=need.format, machine_memory_bytes=need.machine_memory_bytes)
    return WorkflowJob(
        step="conversion",
        outputs=[layout.results / "converted" / digest(settings.model_dump_json(exclude={"format"}))[:16]],
        upstream=[job.output for job in downloads],
        sources=_local([source], layout),
        settings=_given(settings),
    )


def _outputs(stage: Stage[Any], name: str, options: BaseModel, layout: Layout) -> dict[int | None, Path]:
    """Return the output of each of a stage's jobs, by the number of its part."""
    if stage.parts is None:
        return {None: layout.result(stage.folder, name)}
    return {number: layout.part(stage.folder, name, number) for number in range(len(stage.parts(options)))}


def _stage_jobs(
    study: Study[Any], stage: Stage[Any], name: str, options: BaseModel, config: Config, layout: Layout
) -> list[WorkflowJob]:
    """Return the jobs that prepare a stage's inputs, and then its own."""
    before: list[WorkflowJob] = []
    upstream: list[Path] = []
    sources: list[FileSource] = []
    for need in stage.needs(options).values():
        files = [source for _, source in need.sources()]
        direct = _download_jobs(files, layout)
        direct += [output_job(source, config, layout) for source in files if isinstance(source, KeptByARun)]
        match need:
            case ConvertedTrace():
                before += direct
                direct, files = [_conversion_job(need, direct, layout)], []
            case Records():
                before += build_jobs(study.key, name, need.settings, layout)
                direct += records_jobs(study.key, name, need.settings, layout)
            case Results():
                upstream += [layout.result(config.study_of(need).key, str(other)) for other in need.names]
            case Parts():
                [earlier] = [other for other in study.stages if other.folder == need.folder]
                upstream += _outputs(earlier, name, options, layout).values()
        before += direct
        upstream += [job.output for job in direct]
        sources += files
    job = WorkflowJob(
        step="analysis",
        outputs=[],
        upstream=upstream,
        sources=_local(sources, layout),
        settings=_given(
            options, without={other.only_with for other in study.stages} - {stage.only_with} | stage.ignores
        ),
        study=study.name,
        name=name,
        function=stage.function,
        runs_users_code=any(
            isinstance(need, Balancers) and need.has_a_plug_in for need in stage.needs(options).values()
        ),
    )
    outputs = _outputs(stage, name, options, layout)
    return [*before, *(job.model_copy(update={"outputs": [path], "part": part}) for part, path in outputs.items())]


def _chapter_jobs(config: Config, layout: Layout) -> Iterator[WorkflowJob]:
    totals = Counter(key for key, _ in config.results())
    so_far: Counter[str] = Counter()
    for key, name in config.results():
        so_far[key] += 1
        yield WorkflowJob(
            step="chapter",
            outputs=[layout.chapter(key, name)],
            upstream=[layout.result(key, name)],
            name=name,
            study=config.pattern_of(key, name),
            is_drawn=config.draw_all or totals[key] <= MANY_RESULTS or so_far[key] <= DRAWN_OF_MANY,
        )


def _paper_jobs(config: Config, layout: Layout) -> Iterator[WorkflowJob]:
    def job_of(step: Step, folder: str, name: str, exhibit: Exhibit) -> WorkflowJob:
        members = config.members(exhibit)
        styled = exhibit.model_copy(update={"style": exhibit.style.over(config.style)})
        return WorkflowJob(
            step=step,
            outputs=[layout.result(folder, name)],
            upstream=[layout.result(member.key, member.name) for member in members],
            settings=_given(PaperSettings(declared=_given(styled), members=members)),
            name=name,
        )

    for name, figure in config.figures.items():
        scripts = _local([figure.script_file], layout) if figure.script_file else []
        particulars = {"sources": scripts, "kind": figure.kind, "runs_users_code": bool(scripts)}
        yield job_of("paper_figure", "paper", name, figure).model_copy(update=particulars)
    for name, table in config.tables.items():
        yield job_of("paper_table", "tables", name, table)
