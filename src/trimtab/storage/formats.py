"""The formats of a result folder, and which files each lists as its own. No other part of storage tells them apart."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
IN_FOLDERS = "files_in_folders"
"""The summary's key for the files below its top level."""


def read_json_object(path: Path) -> dict[str, Any]:
    """Read a JSON object. It is empty where the file is missing, or is somebody else's."""
    with suppress(OSError, ValueError, RecursionError):
        content = json.loads(path.read_bytes())
        if isinstance(content, dict):
            return content
    return {}


def names_under_key(document: dict[str, Any], key: str) -> list[str]:
    names = document.get(key)
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def names_in_summary(path: Path) -> list[str]:
    """Return the files that a summary of any format lists, itself included. Somebody else's file lists none."""
    summary = read_json_object(path)
    if not {"format_version", "study", "files"} <= summary.keys():
        return []
    if summary["format_version"] == 1 and IN_FOLDERS not in summary:
        summary[IN_FOLDERS] = _files_in_folders_of_format_1(path.parent, summary)
    return [path.name, *names_under_key(summary, "files"), *names_under_key(summary, IN_FOLDERS)]


def _files_in_folders_of_format_1(folder: Path, summary: dict[str, Any]) -> list[str]:
    """Return the files in a result's subfolders. Format 1 may name the subfolders only."""
    files: list[Path] = []
    for name in names_under_key(summary, "files"):
        if name == "figures":
            files += [chapter / own for chapter in (folder / name).glob("*/") for own in chapter_names(chapter)]
        elif name == "vt":
            files += [*(folder / name).glob("*.[0-9]*.json"), *(folder / name).glob("*.[0-9]*.json.br")]
        elif "parquet_files" in summary:
            files += (folder / name).glob("hour=*/*.parquet")
    return [str(file.relative_to(folder)) for file in files if file.is_relative_to(folder)]


def chapter_names(folder: Path) -> list[str]:
    chapter = read_json_object(folder / "chapter.json")
    if not {"heading", "figures", "tables"} <= chapter.keys():
        return []
    names = ["chapter.json", *(table.name for table in folder.glob("table-*.tex"))]
    for figure in chapter["figures"]:
        names += [pattern.format(figure["name"]) for pattern in ("{}.csv", "{}.svg", "{}.png", "narrow/{}.svg")]
    return names
