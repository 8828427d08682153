"""What makes a user's file during a run: a measured command that names it, or a rule of the user's own.

These edges are no part of a job's digest. They say when a job may run, and not what it computes.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import WILDCARD_REGEX, is_flagged

from trimtab.config.named_paths import absolute, declared_inputs, possible_outputs
from trimtab.measure.settings.options import Campaign
from trimtab.workflow.freshness.records import wanted_by
from trimtab.workflow.jobs import WorkflowJob


def campaign_of(job: WorkflowJob) -> Campaign | None:
    has_one = job.step in ("records", "build") and isinstance(job.settings, dict) and "campaign" in job.settings
    return settings if has_one and isinstance(settings := wanted_by(job).settings, Campaign) else None


class Measurements:
    """The measuring jobs, by the paths that their commands name."""

    def __init__(self, jobs: Iterable[WorkflowJob]) -> None:
        self._jobs = [job for job in jobs if job.step == "records"]

    @cached_property
    def _named(self) -> Mapping[Path, tuple[set[Path], set[Path]]]:
        """For each receipt, the paths that are named, and the folders above those."""
        named = {job.output: possible_outputs(campaign) for job in self._jobs if (campaign := campaign_of(job))}
        return {
            receipt: (paths, {folder for path in paths for folder in path.parents}) for receipt, paths in named.items()
        }

    def writing(self, source: Path) -> list[Path]:
        """Return the receipts of those that name this path, a folder above it, or something in it."""
        path = absolute(source)
        places = {path, *path.parents}
        return [receipt for receipt, (paths, above) in self._named.items() if path in above or paths & places]


class OwnRules:
    """The rules of the workflow around ours. They are known only once the whole Snakefile is read."""

    def __init__(self, rules: Sequence[Any], results: Path) -> None:
        self._results = absolute(results)
        outputs = [output for rule in rules for output in rule.products()]
        self._outputs = [output for output in outputs if not absolute(output).is_relative_to(self._results)]
        self._telling = [output for output in self._outputs if WILDCARD_REGEX.sub("", output)]

    def making(self, path: Path, is_a_guess: bool = False) -> list[str]:
        """Return the outputs that hold this path, or else those inside it, as the rules spell them.

        A guess is a word of a command that may be no path. Only an output that tells its name counts for it.
        """
        if not self._outputs:
            return []
        path = absolute(path)
        outputs = self._telling if is_a_guess else self._outputs
        # From the top, since a wildcard also matches a slash, and would take a file for the folder that holds it.
        for place in [*reversed(path.parents), path]:
            if self._results.is_relative_to(place):
                continue
            makers = [output for output in outputs if place == path or is_flagged(output, "directory")]
            for spelling in _spellings(place):
                if any(output.match(spelling) for output in makers):
                    return [spelling]
        if is_a_guess or self._results.is_relative_to(path):
            return []
        return [str(file) for file in self._outputs if not file.contains_wildcard() and path in absolute(file).parents]

    def making_for(self, job: WorkflowJob) -> list[str]:
        """Return the outputs among the programs, inputs and arguments of a job that builds or measures."""
        if not self._outputs or not (campaign := campaign_of(job)):
            return []
        made = [name for path in declared_inputs(campaign) for name in self.making(path)]
        made += [name for path in possible_outputs(campaign) for name in self.making(path, is_a_guess=True)]
        return sorted(set(made))


def _spellings(path: Path) -> list[str]:
    """Snakemake compares paths as text."""
    relative = os.path.relpath(path)
    return [relative] if path.is_relative_to(Path.cwd()) else [str(path), relative]
