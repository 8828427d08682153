"""A result's folder: which of its files trimtab wrote, and replacing those and no others."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from trimtab.errors import InputError
from trimtab.storage.formats import chapter_names, names_in_summary, names_under_key, read_json_object
from trimtab.storage.lock import locked, locked_result

SUMMARY = "summary.json"
_PARTIAL = ".partial-"
_REPLACING = ".trimtab-replacing.json"
"""Lists the old and the new files while there is no summary, in case the command is killed then."""


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def files_under(path: Path, is_left_out: Callable[[str], object] = _is_hidden) -> list[Path]:
    """Return the file itself, or those in the folder and below it, through links too."""
    if not path.is_dir():
        return [path] if path.exists() else []
    found = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = [name for name in subfolders if not is_left_out(name) and not _leads_back(Path(folder, name))]
        found += [Path(folder, name) for name in names if not is_left_out(name)]
    return sorted(file for file in found if file.is_file())


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(above.resolve().is_relative_to(folder.resolve()) for above in folder.parents)


def new_numbered_folder(parent: Path, prefix: str) -> Path:
    """Make and return the folder with the next number, even while another command does the same."""
    parent.mkdir(parents=True, exist_ok=True)
    taken = [path.name.removeprefix(prefix) for path in parent.glob(f"{prefix}*")]
    for number in count(max(map(int, filter(str.isdecimal, taken)), default=0) + 1):
        with suppress(FileExistsError):
            (parent / f"{prefix}{number}").mkdir()
            break
    return parent / f"{prefix}{number}"


def listed_files(folder: Path) -> set[Path]:
    """Return the files in `folder` that the result there lists as its own."""
    being_replaced = names_under_key(read_json_object(folder / _REPLACING), "files")
    names = [*being_replaced, *names_in_summary(folder / SUMMARY), *chapter_names(folder)]
    files = {folder / name for name in names}
    return {file for file in files if _lies_in(file, folder) and file.is_file()}


def _lies_in(file: Path, folder: Path) -> bool:
    """Return whether a file is inside the folder. A list is only a file, and must not lead out of it."""
    return file.parent.resolve().is_relative_to(folder.resolve())


def remove_files(files: Iterable[Path], top: Path) -> None:
    """Remove files, and the folders below `top` that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        for folder in file.relative_to(top).parents[:-1]:
            with suppress(OSError):
                (top / folder).rmdir()


@contextmanager
def staged(out: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files replace an earlier result in `out` if the block succeeds.

    The summary leaves first and arrives last, so a folder that has one is complete. Commands with one `out`
    replace it in turn.
    """
    _refuse_a_file(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with _blaming(out), _locked_scratch_folder(out if out.exists() else out.parent, f".{out.name}{_PARTIAL}") as stage:
        yield stage
        out.mkdir(exist_ok=True)
        with locked_result(out):
            _replace_result(stage, out, inputs)


@contextmanager
def _blaming(out: Path) -> Iterator[None]:
    """Name the output in an error of its disk, which would name the scratch folder or nothing."""
    try:
        yield
    except OSError as error:
        is_of_scratch = f".{out.name}{_PARTIAL}" in str(error.filename)
        if is_of_scratch or (error.filename is None and error.errno in (errno.ENOSPC, errno.EDQUOT)):
            error.filename = str(out)
        raise


def _replace_result(stage: Path, out: Path, inputs: Sequence[Path]) -> None:
    names = [file.relative_to(stage) for file in files_under(stage)]
    earlier = listed_files(out)
    coming = [out / name for name in names]
    _refuse_replacing_inputs([*earlier, *coming], inputs)
    _refuse_to_replace_user_files(coming, earlier, out)
    both = [str(file.relative_to(out)) for file in [*earlier, *coming]]
    (stage / _REPLACING).write_text(json.dumps({"files": both}))
    (stage / _REPLACING).rename(out / _REPLACING)
    remove_files(sorted(earlier, key=lambda file: file != out / SUMMARY), out)
    for name in sorted(names, key=lambda name: name == Path(SUMMARY)):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).rename(out / name)
    (out / _REPLACING).unlink()


def refuse_a_taken_folder(out: Path, names: Sequence[str]) -> None:
    """Raise if a result with these files could not be written there. That is better known before a long run."""
    _refuse_a_file(out)
    _refuse_to_replace_user_files([out / name for name in (SUMMARY, *names)], listed_files(out), out)


def _refuse_a_file(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: the output must be a folder, but this is a file")


def _refuse_replacing_inputs(files: Sequence[Path], inputs: Sequence[Path]) -> None:
    sources = {path.resolve() for path in inputs}
    for file in (path.resolve() for path in files if path.exists()):
        if file in sources or file.parent in sources:
            raise InputError(f"{file}: writing here would replace part of the input; choose another --out")


def _refuse_to_replace_user_files(coming: Sequence[Path], earlier: set[Path], out: Path) -> None:
    for file in coming:
        folders = [out / folder for folder in file.relative_to(out).parents[:-1]]
        in_the_way = [file, *(folder for folder in folders if folder.is_symlink() or not folder.is_dir())]
        for path in in_the_way:
            if os.path.lexists(path) and path not in earlier:
                raise InputError(
                    f"{path}: this is in the way, and no earlier result here lists it; move it, or choose another --out"
                )


@contextmanager
def _locked_scratch_folder(home: Path, prefix: str) -> Iterator[Path]:
    """Yield a folder that is locked while in use, so that one which a killed command left can be told and removed."""
    for old in (entry for entry in home.iterdir() if entry.name.startswith(prefix)):
        with suppress(OSError), locked(old):
            shutil.rmtree(old, ignore_errors=True)
    while True:
        with tempfile.TemporaryDirectory(prefix=prefix, dir=home) as name, ExitStack() as stack:
            try:
                stack.enter_context(locked(Path(name), is_shared=True))  # its owner may read a result in it
            except BlockingIOError:  # before it was locked, another command took it for a killed one's
                continue
            except OSError:  # some cluster file systems have no flock
                pass
            if Path(name).is_dir():
                yield Path(name)
                return
