"""chapter.json: all that the page needs of a chapter, except the images beside it."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from trimtab.model.precision import Timer

CHAPTER = "chapter.json"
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
    heading: str
    findings: list[str]
    figures: list[CaptionedFigure]
    tables: list[ChapterTable]
    method: list[str]
    caveats: list[str]
    numbers: dict[str, str]
    """The headline numbers, by their keys in LaTeX."""
    timers: list[Timer]
    duration_percentiles_ms: list[float]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / CHAPTER).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / CHAPTER).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
