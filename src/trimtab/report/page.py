"""The report: one HTML page that needs no other file."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from trimtab import __version__
from trimtab.report import latex
from trimtab.report.words import duration


def write_page(title: str, folders: Sequence[Path], manifest: dict[str, Any] | None, out: Path) -> list[str]:
    """Writes index.html and numbers.tex from the chapters in `folders`, and returns the leading findings."""
    chapters = [_chapter(folder) for folder in folders]
    timers = [timer for chapter in chapters for timer in chapter["timers"]]
    for chapter in chapters:
        chapter["warnings"] = _too_short(chapter["duration_percentiles_ms"], timers)
    environment = Environment(
        loader=PackageLoader("trimtab.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    config = json.dumps(manifest["config"], indent=2, ensure_ascii=False) if manifest else ""
    page = environment.get_template("page.html").render(
        title=title, chapters=chapters, manifest=manifest, config=config, version=__version__
    )
    (out / "index.html").write_text(page, encoding="utf-8")
    numbers = {key: value for chapter in chapters for key, value in chapter["numbers"].items()}
    (out / "numbers.tex").write_text(latex.macros(numbers), encoding="utf-8")
    return [f"{chapter['heading']}, {chapter['name']}: {chapter['findings'][0]}" for chapter in chapters]


def _chapter(folder: Path) -> dict[str, Any]:
    chapter = json.loads((folder / "chapter.json").read_bytes())
    for figure in chapter["figures"]:
        for size, path in (("wide", folder), ("narrow", folder / "narrow")):
            figure[size] = (
                "data:image/svg+xml;base64," + base64.b64encode((path / f"{figure['name']}.svg").read_bytes()).decode()
            )
    return chapter


def _too_short(percentiles_ms: Sequence[float], timers: Sequence[dict[str, Any]]) -> list[str]:
    for timer in sorted(timers, key=lambda timer: -timer["shortest_interval_ns"])[:1]:
        shortest_ms = timer["shortest_interval_ns"] / 1e6
        if below := sum(value < shortest_ms for value in percentiles_ms):
            share = "Up to 1%" if below == 1 else "All" if below > 100 else f"About {below}%"
            return [
                f"{share} of this trace's durations are below {duration(shortest_ms)}, the shortest interval that "
                f"{timer['host']} times to 1%. If it was recorded on such a host, those are imprecise."
            ]
    return []
