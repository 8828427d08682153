"""What an archive takes from a study: its config, and what its jobs read. Nothing that only lies beside those."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from trimtab.config.root import Config
from trimtab.measure.receipts import Receipt
from trimtab.measure.store.campaigns import StoredCampaign, last_use
from trimtab.measure.store.folder import RecordFolder
from trimtab.storage.folders import files_under
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.archive.measured_files import MeasuredFiles, measured_files
from trimtab.workflow.bundle import LOCAL_CONFIG, STORE
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.jobs import WorkflowJob
from trimtab.workflow.layout import Layout, is_packaged, located

_DEPTH_OF_A_RECORD = len(("study", "series", "settings", "campaign", "record"))
Members = dict[Path, Path | bytes]
"""The file or the content for each place."""


@dataclass(frozen=True)
class Contents:
    manifest: Manifest
    members: Members
    left_out: list[str]
    """The inputs that are large, or lie outside the study's folder."""
    measured: MeasuredFiles
    """What measured programs read. It is not among the members, since regenerating needs none of it."""


def contents_of(manifest: Manifest, config: Config, largest_bytes: float, never: Collection[Path]) -> Contents:
    members: Members = {LOCAL_CONFIG: config_text(given_in(config))}
    campaigns = {}
    for job in records_jobs(config):
        if campaign := Receipt.read(job.output).campaign:
            members |= {file: file for file in use_of(campaign, job)}
            campaigns[campaign] = StoredCampaign(RecordFolder(campaign))
    members |= {file: file for campaign in campaigns for file in files_of_a_campaign(campaign)}
    of_programs = [campaign for campaign in campaigns.values() if campaign.folder.has("plan")]
    measured = measured_files(of_programs, [LOCAL_CONFIG, *never], largest_bytes)
    left_out = []
    for name in users_inputs(manifest):
        if is_outside(name) or located(name).stat().st_size > largest_bytes:
            left_out.append(name)
        else:
            members.setdefault(Path(name), Path(name))
    return Contents(without_unread_files(manifest), members, left_out, measured)


def files_of_a_campaign(campaign: Path) -> list[Path]:
    """Return its records, and all that its runs kept, hidden files too."""
    kept = [file for folder in campaign.glob("run-*/") for file in files_under(folder, is_left_out=lambda _: False)]
    return sorted({*files_under(campaign), *kept})


def is_kept_by_a_run(place: Path) -> bool:
    """Return whether a file of the store is an output or a recording, and so no record."""
    return place.is_relative_to(STORE) and len(place.relative_to(STORE).parts) > _DEPTH_OF_A_RECORD


def campaign_of(place: Path) -> Path:
    return STORE.joinpath(*place.relative_to(STORE).parts[:_DEPTH_OF_A_RECORD]).parent


def given_in(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_defaults=True)


def config_text(given: dict[str, Any]) -> bytes:
    """Write the config anew. The user's file may hold a secret in a comment, where no rule would know it."""
    return yaml.safe_dump(given, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120).encode()


def records_jobs(config: Config) -> list[WorkflowJob]:
    return [job for job in jobs_of(config, Layout(Path.cwd())).values() if job.step == "records"]


def use_of(campaign: Path, job: WorkflowJob) -> list[Path]:
    """Return the record that says which campaign the job's study took, if there is one."""
    name = last_use(RecordFolder(campaign.parent), job.name)
    return [campaign.parent / f"{name}.json"] if name else []


def users_inputs(manifest: Manifest) -> list[str]:
    """Return the inputs that neither come with trimtab nor are downloaded."""
    return [
        name for name in manifest.inputs if not is_packaged(name) and not Path(name).is_relative_to(manifest.results)
    ]


def is_outside(name: str) -> bool:
    return located(name).is_absolute() or ".." in Path(name).parts


def without_unread_files(manifest: Manifest) -> Manifest:
    """Return the manifest without the names of the files that only lie beside a trace."""
    read = {located(name) for name in manifest.inputs}
    listed = {}
    for source, names in manifest.listed.items():
        folder = located(source) if located(source).is_dir() else located(source).parent
        listed[source] = [name for name in names if folder / name in read]
    return manifest.model_copy(update={"listed": listed})
