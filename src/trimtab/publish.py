"""Turning results into findings, figures and a page. This joins the studies to the report, which knows none."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.storage.folders import staged
from trimtab.storage.results import write_into
from trimtab.studies import study_named, study_names
from trimtab.support.options import slug

if TYPE_CHECKING:
    from trimtab.report.page.chapter import Chapter


def findings_of(result: Result) -> list[str]:
    return study_named(result.study).findings(result).findings if result.study in study_names() else []


def chapter_of(result: Result, name: str) -> "Chapter":
    from trimtab.report.page.chapter import Chapter  # matplotlib, which the findings do without

    if result.study not in study_names():
        raise InputError(f"{name}: a {result.study} folder holds nothing to report")
    study = study_named(result.study)
    return Chapter(result, study.findings(result), study.figures(), study.captions())


def write_report(
    results: Sequence[tuple[str, Result]], out: Path, title: str, inputs: Sequence[Path] = ()
) -> list[str]:
    """Write the figures of these named results and their page, and return the leading findings."""
    from trimtab.report.page.chapter import write_chapter
    from trimtab.report.page.html import write_page

    with staged(out, inputs) as stage:
        folders = []
        for name, result in results:
            folder = stage / "figures" / slug(name)
            folder.mkdir(parents=True)
            write_chapter(chapter_of(result, name), name, name, folder)
            folders.append(folder)
        findings = write_page(title, folders, None, stage)
        write_into(Result("report", {}), stage)
    return findings
