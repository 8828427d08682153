"""All that the page needs of a chapter, or of a declared figure or table, except the images beside it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from trimtab.model.precision import Timer

CHAPTER = "chapter.json"
ENTRY = "page/entry.json"
PREVIEW = "page/preview.png"
ROWS_ON_THE_PAGE = 20
NARROW = "narrow"
"""The folder, inside a chapter's, of the figures for small screens."""


class CaptionedFigure(BaseModel):
    name: str
    caption: str


class ChapterTable(BaseModel):
    title: str
    headings: list[str]
    numeric: list[bool]
    """For each column, whether it holds numbers."""
    rows: list[list[str]]
    """The first few."""
    total: int
    """How many rows there are in all."""


class ChapterFile(BaseModel):
    name: str
    pattern: str = ""
    """The study in the config whose pattern matched this trace. Its traces share a chapter on the page."""
    heading: str
    findings: list[str]
    figures: list[CaptionedFigure]
    tables: list[ChapterTable]
    method: list[str]
    caveats: list[str]
    code: list[str] = []
    """The pieces of those sentences that are shown as code."""
    numbers: dict[str, str]
    """The headline numbers, by their keys in LaTeX."""
    timers: list[Timer]
    duration_percentiles_ms: list[float]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / CHAPTER).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / CHAPTER).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


class PageEntry(BaseModel):
    """What the page shows of a declared figure or table. It lies in a subfolder of the files for the paper."""

    name: str
    caption: str
    files: list[str]
    width_in: float
    mark: str = ""
    table: ChapterTable | None = None
    formulas: dict[str, str] = {}
    """An image of each formula in the config's words."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / ENTRY).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / ENTRY).parent.mkdir(exist_ok=True)
        (folder / ENTRY).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
