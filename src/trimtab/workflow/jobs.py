"""A job of the workflow, and the request that hands it to its process."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from trimtab.measure.settings.scans import Parameters
from trimtab.support.options import Traced
from trimtab.workflow.layout import Layout

Step = Literal[
    "download",
    "build",
    "records",
    "output",
    "conversion",
    "analysis",
    "chapter",
    "paper_figure",
    "paper_table",
    "manifest",
    "page",
]


class WorkflowJob(BaseModel):
    """One job, with all that its outputs depend on besides code and the content of files."""

    step: Step
    outputs: list[Path]
    """What it writes. The first output identifies the job."""
    upstream: list[Path] = []
    """Outputs of other jobs."""
    sources: list[str] = []
    """The user's files and folders, by their portable names."""
    settings: JsonValue = None
    study: str = ""
    name: str = ""
    node: str = ""
    size: Parameters = ()
    """The values of the scan that set the ranks, nodes and threads of a measuring job."""
    function: str = ""
    """The function of the study's stage."""
    part: int | None = None
    kind: str = ""
    """The kind of a declared figure."""
    is_drawn: bool = True
    """A chapter has its figures."""
    runs_users_code: bool = False

    @property
    def output(self) -> Path:
        return self.outputs[0]


class Conversion(Traced):
    """The settings of the job that converts a trace."""

    machine_memory_bytes: float | None = None


class Request(BaseModel):
    """A job's instructions, as a file, so that the config's text never passes through Snakemake or a shell."""

    job: WorkflowJob
    job_digest: str
    layout: Layout
    may_measure: bool = True
