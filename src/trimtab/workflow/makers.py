"""What makes a user's file during a run: a measured command that names it, or a rule of the user's own.

These edges are no part of a job's digest. They say when a job may run, and not what it computes.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import WILDCARD_REGEX, is_flagged

from trimtab.config.named_paths import absolute, declared_inputs, possible_outputs, programs_of
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import Program
from trimtab.workflow.freshness.records import recipe_of, wanted_by
from trimtab.workflow.jobs import WorkflowJob


def _programs_in(job: WorkflowJob) -> list[Program]:
    if job.step == "build":
        recipe, title = recipe_of(job)
        return [Program(title, recipe.words, recipe.inputs, recipe.cwd, dict(recipe.env))]
    settings = wanted_by(job).settings if job.step == "records" else None
    return list(programs_of(settings)) if isinstance(settings, Campaign) else []


class Measurements:
    """The measuring jobs, by the paths that their commands name."""

    def __init__(self, jobs: Iterable[WorkflowJob]) -> None:
        self._jobs = [job for job in jobs if job.step == "records"]

    @cached_property
    def _named(self) -> Mapping[tuple[str, str], tuple[set[Path], set[Path]]]:
        """For each study, whose jobs share their commands: the paths that are named, and the folders above those."""
        one_of_each = {(job.study, job.name): job for job in self._jobs}
        named = {study: possible_outputs(_programs_in(job)) for study, job in one_of_each.items()}
        return {study: (paths, {folder for path in paths for folder in path.parents}) for study, paths in named.items()}

    def writing(self, source: Path) -> list[Path]:
        """Return the receipts of those that name this path, a folder above it, or something in it."""
        path = absolute(source)
        places = {path, *path.parents}
        studies = {study for study, (paths, above) in self._named.items() if path in above or paths & places}
        return [job.output for job in self._jobs if (job.study, job.name) in studies]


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
        programs = _programs_in(job) if self._outputs else []
        made = [name for path in declared_inputs(programs) for name in self.making(path)]
        made += [name for path in possible_outputs(programs) for name in self.making(path, is_a_guess=True)]
        return sorted(set(made))


def _spellings(path: Path) -> list[str]:
    """Snakemake compares paths as text."""
    relative = os.path.relpath(path)
    return [relative] if path.is_relative_to(Path.cwd()) else [str(path), relative]
