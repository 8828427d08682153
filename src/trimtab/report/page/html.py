"""The report: one HTML page that needs no other file."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from trimtab import __version__
from trimtab.model.precision import Timer, TooShort, too_short
from trimtab.report import latex
from trimtab.report.page.chapter_file import NARROW, CaptionedFigure, ChapterFile
from trimtab.report.page.exhibits import PageEntry
from trimtab.report.words import duration


@dataclass(frozen=True)
class _Picture:
    caption: str
    wide_url: str
    narrow_url: str


@dataclass(frozen=True)
class _PageChapter:
    text: ChapterFile
    pictures: list[_Picture]
    warnings: list[str]
    """Those that only follow from other chapters."""


def write_page(
    title: str, folders: Sequence[Path], manifest: dict[str, Any] | None, out: Path, declared: Sequence[PageEntry] = ()
) -> list[str]:
    """Write index.html and numbers.tex from the chapters in `folders`, and return the leading findings."""
    texts = [ChapterFile.read(folder) for folder in folders]
    timers = [timer for text in texts for timer in text.timers]
    chapters = [_page_chapter(text, folder, timers) for text, folder in zip(texts, folders, strict=True)]
    environment = Environment(
        loader=PackageLoader("trimtab.report.page", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    config = json.dumps(manifest["config"], indent=2, ensure_ascii=False) if manifest else ""
    page = environment.get_template("page.html").render(
        title=title, chapters=chapters, manifest=manifest, config=config, version=__version__, declared=declared
    )
    (out / "index.html").write_text(page, encoding="utf-8")
    numbers = {key: value for text in texts for key, value in text.numbers.items()}
    (out / "numbers.tex").write_text(latex.macros(numbers), encoding="utf-8")
    return [f"{text.heading}, {text.name}: {text.findings[0]}" for text in texts]


def _page_chapter(text: ChapterFile, folder: Path, timers: Sequence[Timer]) -> _PageChapter:
    pictures = [_picture(figure, folder) for figure in text.figures]
    imprecise = too_short(text.duration_percentiles_ms, timers)
    warnings = [_imprecision_warning(imprecise)] if imprecise else []
    return _PageChapter(text, pictures, warnings)


def _picture(figure: CaptionedFigure, folder: Path) -> _Picture:
    file_name = f"{figure.name}.svg"
    return _Picture(figure.caption, _data_url(folder / file_name), _data_url(folder / NARROW / file_name))


def _data_url(svg: Path) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.read_bytes()).decode()


def _imprecision_warning(imprecise: TooShort) -> str:
    if imprecise.percentiles_below == 1:
        share = "Up to 1%"
    elif imprecise.percentiles_below > 100:
        share = "All"
    else:
        share = f"About {imprecise.percentiles_below}%"
    return (
        f"{share} of this trace's durations are below {duration(imprecise.shortest_interval_ms)}, the shortest "
        f"interval that {imprecise.host} times to 1%. If it was recorded on such a host, those are imprecise."
    )
