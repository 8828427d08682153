"""The report: one HTML page that needs no other file."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from trimtab import __version__
from trimtab.model.precision import Timer, too_short
from trimtab.report import latex
from trimtab.report.page.code import with_code
from trimtab.report.page.entries import NARROW, PREVIEW, ChapterFile, PageEntry
from trimtab.report.page.formulas import with_formulas
from trimtab.report.words import duration
from trimtab.support.homes import without_homes
from trimtab.support.names import visible

_SENTENCE_END = re.compile(r"(?<=[.?])(?<!Synthetic data\.) ")


@dataclass(frozen=True)
class _PageChapter:
    text: ChapterFile
    folder: Path
    warnings: list[str]
    """Those that only follow from other chapters."""


@dataclass(frozen=True)
class _Section:
    """A study on the page: one result, or all that a pattern matched."""

    chapters: list[_PageChapter]

    @property
    def name(self) -> str:
        first = self.chapters[0].text
        return first.pattern if len(self.chapters) > 1 else first.name

    @property
    def answers(self) -> list[tuple[str, list[_PageChapter]]]:
        """The first sentences that the results have, each with those results, the commonest first."""
        by_answer: dict[str, list[_PageChapter]] = {}
        for chapter in self.chapters:
            by_answer.setdefault(_SENTENCE_END.split(chapter.text.findings[0], 1)[0], []).append(chapter)
        return sorted(by_answer.items(), key=lambda answer: -len(answer[1]))


def _sections(chapters: Sequence[_PageChapter]) -> list[_Section]:
    grouped: dict[object, list[_PageChapter]] = {}
    for chapter in chapters:
        key = (chapter.folder.parent, chapter.text.pattern) if chapter.text.pattern else chapter.folder
        grouped.setdefault(key, []).append(chapter)
    return list(map(_Section, grouped.values()))


def write_page(
    title: str, folders: Sequence[Path], manifest: dict[str, Any] | None, out: Path, exhibits: Sequence[Path] = ()
) -> list[str]:
    """Write index.html and numbers.tex from the folders of chapters and exhibits, and return the leading findings."""
    texts = [ChapterFile.read(folder) for folder in folders]
    timers = [timer for text in texts for timer in text.timers]
    chapters = [
        _PageChapter(text, folder, _imprecision_warnings(text, timers))
        for text, folder in zip(texts, folders, strict=True)
    ]
    declared = {folder: PageEntry.read(folder) for folder in exhibits}
    environment = Environment(
        loader=PackageLoader("trimtab.report.page", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals.update(data_url=_data_url, without_homes=without_homes, NARROW=NARROW, PREVIEW=PREVIEW)
    environment.filters.update(with_code=with_code, with_formulas=with_formulas)
    config = json.dumps(manifest["config"], indent=2, ensure_ascii=False) if manifest else ""
    page = environment.get_template("page.html").render(
        title=title,
        sections=_sections(chapters),
        manifest=manifest,
        config=config,
        version=__version__,
        declared=declared,
    )
    (out / "index.html").write_text(visible(page), encoding="utf-8")
    numbers = {key: value for text in texts for key, value in text.numbers.items()}
    (out / "numbers.tex").write_text(latex.macros(numbers), encoding="utf-8")
    return [f"{text.heading}, {text.name}: {text.findings[0]}" for text in texts]


def _data_url(image: Path) -> str:
    kind = "svg+xml" if image.suffix == ".svg" else "png"
    return f"data:image/{kind};base64,{base64.b64encode(image.read_bytes()).decode()}"


def _imprecision_warnings(text: ChapterFile, timers: Sequence[Timer]) -> list[str]:
    imprecise = too_short(text.duration_percentiles_ms, timers)
    if not imprecise:
        return []
    if imprecise.percentiles_below == 1:
        share = "Up to 1%"
    elif imprecise.percentiles_below > 100:
        share = "All"
    else:
        share = f"About {imprecise.percentiles_below}%"
    return [
        f"{share} of this trace's durations are below {duration(imprecise.shortest_interval_ms)}, the shortest "
        f"interval that {imprecise.host} times to 1%. If it was recorded on such a host, those are imprecise."
    ]
