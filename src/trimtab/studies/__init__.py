"""The studies, a folder each. CONTRIBUTING.md says what a folder holds.

This module and each study's `__init__.py` import no library, so that `trimtab --help` is quick.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trimtab.studies.study import Study


def study_names() -> list[str]:
    return sorted(path.parent.name for path in Path(__file__).parent.glob("*/study.py"))


def study_named(name: str) -> "Study[Any]":
    return import_module(f"{__name__}.{name}.study").STUDY


def all_studies() -> list["Study[Any]"]:
    """Return the studies in the order of the report."""
    return sorted(map(study_named, study_names()), key=lambda study: study.order)


def result_folders() -> dict[str, str]:
    """Return the folders of `results/` that hold studies' results, each with its study's key in the config."""
    return {stage.folder: study.key for study in all_studies() for stage in study.all_stages if not stage.parts}
