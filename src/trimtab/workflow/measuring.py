"""The jobs around a measurement: its builds, one for each node type and size, and taking an output of a run."""

from trimtab.config.root import Config
from trimtab.measure.settings.options import ANY_NODE, Campaign, Clocks
from trimtab.measure.settings.programs import recipes_of
from trimtab.measure.settings.selection import selected_point
from trimtab.support.options import KeptByARun
from trimtab.workflow.freshness.records import BuildSettings
from trimtab.workflow.jobs import WorkflowJob
from trimtab.workflow.layout import Layout


def build_jobs(key: str, name: str, settings: Campaign | Clocks, layout: Layout) -> list[WorkflowJob]:
    """A study that is pinned to a build's records measures nothing, and so builds nothing."""
    recipes = recipes_of(settings) if isinstance(settings, Campaign) and not settings.build else {}
    return [
        WorkflowJob(
            step="build",
            outputs=[layout.build(recipe.key)],
            settings=BuildSettings(recipe=recipe, title=title).model_dump(mode="json"),
            study=key,
            name=name,
        )
        for recipe, title in recipes.items()
    ]


def records_jobs(key: str, name: str, settings: Campaign | Clocks, layout: Layout) -> list[WorkflowJob]:
    """Each waits for all of the builds, since on a workstation the first one measures every size."""
    builds = [job.output for job in build_jobs(key, name, settings, layout)]
    kind = "campaign" if isinstance(settings, Campaign) else "clocks"
    given = settings.model_dump(mode="json", exclude_defaults=True)
    return [
        WorkflowJob(
            step="records",
            outputs=[layout.receipt(key, name, "-".join([node, *(word for pair in size for word in pair)]))],
            upstream=builds,
            settings={kind: given},
            study=key,
            name=name,
            node=node,
            size=size,
        )
        for node in settings.nodes or [ANY_NODE]
        for size in (settings.sizes() if isinstance(settings, Campaign) else [()])
    ]


def output_job(source: KeptByARun, config: Config, layout: Layout) -> WorkflowJob:
    settings = config.campaign_of(source)
    point = set(selected_point(settings, source).parameters)
    measuring = records_jobs("experiments", source.experiment, settings, layout)
    return WorkflowJob(
        step="output",
        outputs=[layout.taken(source)],
        upstream=[job.output for job in measuring if set(job.size) <= point],
        settings=source.model_dump(mode="json"),
    )
