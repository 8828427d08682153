"""Writing `~` for a home folder, whose name is usually a person's."""

import os
import re
from functools import lru_cache
from pathlib import Path

_START = r"(?<![\w.~/}-])"
_END = r"(?![\w-]|\.\w)"
ANY_HOME = re.compile(rf"{_START}(?:/[\w.-]+){{0,8}}?/(?:home\d*|homes|Users)/(?P<user>\w[\w.-]*){_END}")


def own_home() -> Path | None:
    home = Path("~").expanduser()
    return home if home.name else None


def with_tilde(path: Path) -> str:
    """Return a path that `expanduser` turns back into this one."""
    home = own_home()
    return str("~" / path.relative_to(home)) if home and path.is_relative_to(home) else str(path)


def without_places(text: str) -> str:
    """Return text with `.` for the working folder, and `~` for homes."""
    if "/" not in text:
        return text
    return _without_places(text, os.getcwd(), os.environ.get("HOME"))  # noqa: PTH109


@lru_cache(maxsize=256)  # each run's record has nearly the same words
def _without_places(text: str, folder: str, home: str | None) -> str:
    here = Path(folder)
    return without_homes(re.sub(f"{_START}{re.escape(str(here))}{_END}", ".", text) if here.name else text)


def without_homes(text: str) -> str:
    """Return text to be shown, with `~` for anyone's home, so that it is the same whoever runs the study."""
    if home := own_home():
        text = re.sub(f"{_START}{re.escape(str(home))}{_END}", "~", text)
    return ANY_HOME.sub("~", re.sub(f"{_START}/root(?=/)", "~", text))
