"""What the page shows of a declared figure or table. It lies in a subfolder of the files for the paper."""

import base64
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from trimtab.report.page.chapter_file import ChapterTable

ENTRY = "page/entry.json"
PREVIEW = "page/preview.png"


class PageEntry(BaseModel):
    name: str
    caption: str
    files: list[str]
    width_in: float
    mark: str = ""
    table: ChapterTable | None = None
    image_url: str = ""

    def write(self, folder: Path) -> None:
        (folder / ENTRY).parent.mkdir(exist_ok=True)
        (folder / ENTRY).write_text(self.model_dump_json(indent=1, exclude={"image_url"}) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        entry = cls.model_validate_json((folder / ENTRY).read_bytes())
        if entry.table is None:
            entry.image_url = "data:image/png;base64," + base64.b64encode((folder / PREVIEW).read_bytes()).decode()
        return entry
