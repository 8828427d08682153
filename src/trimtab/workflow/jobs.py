"""A job of the workflow, and the request that hands it to its process."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from trimtab.storage.checksums import digest
from trimtab.workflow.freshness.code import Scope, code_digest
from trimtab.workflow.layout import Layout

Step = Literal[
    "download",
    "records",
    "analysis",
    "conversion",
    "cluster_load",
    "cluster_anomalies",
    "cluster_merge",
    "cluster_balance",
    "cluster_replay",
    "chapter",
    "paper_figure",
    "paper_table",
    "manifest",
    "page",
]
_CODE: dict[Step, Scope] = {
    "download": "none",
    "records": "none",
    "conversion": "readers",
    "chapter": "all",
    "paper_figure": "all",
    "paper_table": "all",
    "manifest": "all",
    "page": "all",
}


class WorkflowJob(BaseModel):
    """All that its outputs depend on, besides code and the content of files."""

    step: Step
    outputs: list[Path]
    """The first one identifies the job."""
    upstream: list[Path] = []
    """Outputs of other jobs."""
    sources: list[str] = []
    """The user's files and folders, by their portable names."""
    settings: JsonValue = None
    study: str = ""
    name: str = ""
    node: str = ""
    part: int = 0
    kind: str = ""
    """Of a declared figure."""

    @property
    def output(self) -> Path:
        return self.outputs[0]

    def digest(self) -> str:
        return digest(self.model_dump_json() + code_digest(_CODE.get(self.step, "analysis")))[:16]


class Request(BaseModel):
    """A file, so that the config's text never passes through Snakemake or a shell."""

    job: WorkflowJob
    job_digest: str
    layout: Layout
    may_measure: bool = True
