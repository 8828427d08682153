"""Running a user's own Python file, such as a balancer or a figure's script."""

import contextlib
import importlib.metadata
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from trimtab.errors import InputError

_PACKAGE = Path(__file__).parents[1]


def run_file(path: Path) -> ModuleType:
    """Run a Python file and return it as a module. It may import its neighbours, as a script does."""
    sys.dont_write_bytecode = True  # Python's cache misses an edit that keeps a file's size and time
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = ModuleType(f"trimtab_users_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look their module up
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def modules_under(folder: Path) -> list[Path]:
    """Return the source files imported so far from `folder`, but for those of the libraries installed there."""
    folder = folder.resolve()
    found = []
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # getattr on a lazy module would import it
        if not file:
            continue
        top = name.partition(".")[0]
        if Path(file) == folder / f"{top}.py" or Path(file).is_relative_to(folder / top):
            found.append(Path(file))
    return sorted(found)


@contextlib.contextmanager
def user_code_errors(lead: str) -> Iterator[None]:
    """Turn what a user's code raises into one message, with the line in their code."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not _is_users_exit(error):
            raise
        raise InputError(f"{lead} {type(error).__name__}{_users_line(error)}: {error}") from error


def _users_line(error: BaseException) -> str:
    """Return the deepest line in the first file of the user's that the error passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_plumbing(frame.filename)]
    if not frames:
        return ""
    deepest = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f" ({Path(deepest.filename).name}, line {deepest.lineno})"


def _is_plumbing(filename: str) -> bool:
    if filename in (contextlib.__file__, importlib.__file__, importlib.metadata.__file__):
        return True
    return filename.startswith("<frozen") or Path(filename).is_relative_to(_PACKAGE)


def _is_users_exit(stop: SystemExit) -> bool:
    """Return whether the user's code asked to exit. trimtab's handler of SIGTERM exits with a status above 128."""
    return not (isinstance(stop.code, int) and stop.code > 128)
