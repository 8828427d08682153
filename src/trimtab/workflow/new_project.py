"""The files that `trimtab init` writes."""

import os
from pathlib import Path

from trimtab.errors import InputError
from trimtab.storage.folders import files_under
from trimtab.workflow.bundle import BUNDLE, LOCAL_CONFIG, LOCAL_SNAKEFILE

_SNAKEFILES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")
"""Where Snakemake looks for one."""


def write_project(folder: Path, is_example: bool) -> tuple[list[Path], list[Path]]:
    """Write the files that the folder lacks. Return them, and those that were there and stay as they are."""
    originals = {LOCAL_CONFIG: BUNDLE / (LOCAL_CONFIG if is_example else "config/template.yaml")}
    copied = ["resources"] if is_example else []
    # Our default profile would change how another workflow runs, and our Snakefile might hide that workflow's.
    theirs = [folder / name for name in _SNAKEFILES if os.path.lexists(folder / name)]
    if not theirs:
        originals[LOCAL_SNAKEFILE] = BUNDLE / "workflow/template.smk"
        copied.append("profiles")
    originals |= {file.relative_to(BUNDLE): file for name in copied for file in files_under(BUNDLE / name)}
    kept = [folder / name for name in originals if os.path.lexists(folder / name)]
    if folder / LOCAL_CONFIG in kept and (is_example or theirs):
        raise InputError(f"{folder / LOCAL_CONFIG} exists already; edit it, or name another folder")
    missing = {folder / name: file for name, file in originals.items() if folder / name not in kept}
    for target, original in missing.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            file.write(original.read_bytes())
    return list(missing), kept + theirs
