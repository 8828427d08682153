"""Every job that a config asks for. What a study needs is the only statement of what it depends on."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue

from trimtab.config.figures import PaperSettings
from trimtab.config.root import CLUSTER_REPLAY, Config
from trimtab.measure.settings.options import ANY_NODE, Campaign
from trimtab.report.paper.declared import Exhibit
from trimtab.storage.checksums import digest
from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.needs import Balancers, Need, Records, Results
from trimtab.studies.study import Study
from trimtab.support.options import Source, slug
from trimtab.workflow.jobs import Step, WorkflowJob
from trimtab.workflow.layout import Layout, portable


def jobs_of(config: Config, layout: Layout) -> dict[Path, WorkflowJob]:
    """By their first output. Studies that share a download or a conversion share its job."""
    jobs: list[WorkflowJob] = []
    for study, name, options in config.entries():
        if isinstance(options, Alibaba):
            jobs += _cluster_jobs(name, options, layout)
        else:
            jobs += _study_jobs(study, name, options, config, layout)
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


def _sources(needs: Iterable[Need]) -> list[Source]:
    return [source for need in needs for _, source in need.sources()]


def _local(sources: Sequence[Source], layout: Layout) -> list[str]:
    return list(dict.fromkeys(portable(layout.path_of(source)) for source in sources if isinstance(source, str)))


def _download_jobs(sources: Sequence[Source], layout: Layout) -> list[WorkflowJob]:
    return [
        WorkflowJob(step="download", outputs=[layout.downloads(files)], settings=[_given(file) for file in files])
        for files in sources
        if not isinstance(files, str)
    ]


def _records_jobs(study: Study[Any], name: str, need: Records, layout: Layout) -> list[WorkflowJob]:
    kind = "campaign" if isinstance(need.settings, Campaign) else "clocks"
    return [
        WorkflowJob(
            step="records",
            outputs=[layout.receipt(study.key, name, node)],
            settings={kind: _given(need.settings)},
            study=study.key,
            name=name,
            node=node,
        )
        for node in need.settings.nodes or [ANY_NODE]
    ]


def _study_jobs(study: Study[Any], name: str, options: BaseModel, config: Config, layout: Layout) -> list[WorkflowJob]:
    needs = study.needs(options).values()
    before = _download_jobs(_sources(needs), layout)
    other_results = []
    for need in needs:
        if isinstance(need, Records):
            before += _records_jobs(study, name, need, layout)
        elif isinstance(need, Results):
            other_results += [layout.result(config.study_of(need).key, other) for other in need.names]
    analysis = WorkflowJob(
        step="analysis",
        outputs=[layout.result(study.key, name)],
        upstream=[*(job.output for job in before), *other_results],
        sources=_local(_sources(needs), layout),
        settings=_given(options),
        study=study.name,
        name=name,
    )
    return [*before, analysis]


def _conversion_jobs(options: Alibaba, layout: Layout) -> list[WorkflowJob]:
    """The conversion is the last."""
    downloads = _download_jobs([options.trace], layout)
    defining = {"trace", "machine_memory_bytes"}
    conversion = WorkflowJob(
        step="conversion",
        outputs=[layout.results / "converted" / digest(options.model_dump_json(include=defining))[:16]],
        upstream=[job.output for job in downloads],
        sources=_local([options.trace], layout),
        settings=options.model_dump(mode="json", include=defining),
    )
    return [*downloads, conversion]


def _cluster_jobs(name: str, options: Alibaba, layout: Layout) -> list[WorkflowJob]:
    """The cluster trace is converted once, and then analysed in ranges of time."""
    jobs = _conversion_jobs(options, layout)
    converted = jobs[-1].output

    def add(step: Step, output: Path, after: Sequence[Path], part: int = 0) -> Path:
        job = WorkflowJob(step=step, outputs=[output], upstream=[converted, *after], part=part)
        if step in ("cluster_balance", "cluster_replay") and options.replay:
            plug_ins = _sources([Balancers(options.replay.strategies)])
            jobs.append(job.model_copy(update={"settings": _given(options), "sources": _local(plug_ins, layout)}))
        else:
            jobs.append(job.model_copy(update={"settings": _given(options, without={"replay"})}))
        return output

    def add_ranges(step: Step, kind: str, after: Sequence[Path] = ()) -> list[Path]:
        folder = layout.results / "parts" / slug(name)
        return [add(step, folder / f"{kind}-{part}", after, part) for part in range(len(options.parts))]

    loads = add_ranges("cluster_load", "load")
    # An application's CPI spec needs the whole range, so anomalies wait for every part's sums.
    anomalies = add_ranges("cluster_anomalies", "anomalies", loads)
    add("cluster_merge", layout.result("alibaba", name), [*loads, *anomalies])
    if options.replay:
        # A causal replay carries its placement forward, so it cannot be split by time.
        add("cluster_replay", layout.result(CLUSTER_REPLAY, name), add_ranges("cluster_balance", "known"))
    return jobs


def _chapter_jobs(config: Config, layout: Layout) -> Iterator[WorkflowJob]:
    for key, name in config.results():
        yield WorkflowJob(
            step="chapter", outputs=[layout.chapter(key, name)], upstream=[layout.result(key, name)], name=name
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
        yield job_of("paper_figure", "paper", name, figure).model_copy(update={"sources": scripts, "kind": figure.kind})
    for name, table in config.tables.items():
        yield job_of("paper_table", "tables", name, table)
