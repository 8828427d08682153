"""Strategies and budgets as users write them. The config reads this, so it imports no balancer."""

import pkgutil
import re
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from trimtab.support.options import InMemory, TextOrInMemory

NONE = "none"
RECORDED = "recorded"
AUTO = "auto"
TRIM = "trim"
GREEDY_REFINE = "greedy-refine"
BOUND = "bound"
"""Not a strategy, but a series beside them in tables and figures."""
ENTRY_POINTS = "trimtab.balancers"
_FUNCTION_IN_A_FILE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")


def built_in_names() -> list[str]:
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("strategies"))])]
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def plug_in_file(strategy: str) -> str | None:
    match = _FUNCTION_IN_A_FILE.fullmatch(strategy)
    return match["file"] if match else None


def _known_strategy(given: str | InMemory) -> str | InMemory:
    if isinstance(given, InMemory) and callable(given.value):
        return given
    text = str(given).strip()
    if text.lower() in built_in_names():
        return text.lower()
    if plug_in_file(text) or text in installed():
        return text
    choices = ", ".join([*built_in_names(), *installed()])
    raise ValueError(f"unknown strategy {text!r}; choose from {choices}, or name your own as FILE.py:FUNCTION")


def _known_budget(given: object) -> object:
    text = str(given).replace(" ", "")
    if re.fullmatch(r"[0-9]{1,18}(\.0)?", text):
        return int(text.removesuffix(".0"))
    is_share = re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,9})?%", text)
    if not is_share and text != "unlimited":
        raise ValueError("the migration budget must be a whole number, or a share such as 5%")
    if is_share and float(text[:-1]) > 100:
        raise ValueError("the migration budget is above 100%")
    return given


Strategy = Annotated[TextOrInMemory, AfterValidator(_known_strategy)]
Budget = Annotated[int | str, BeforeValidator(_known_budget)]
