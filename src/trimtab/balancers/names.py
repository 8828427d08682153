"""Strategies and budgets as users write them. The config reads this, so it imports no balancer."""

import pkgutil
import re
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from trimtab.balancers import strategies

NONE = "none"
RECORDED = "recorded"
AUTO = "auto"
TRIM = "trim"
GREEDY_REFINE = "greedy-refine"
BOUND = "bound"
"""Not a strategy, but a series beside them in tables and figures."""
ENTRY_POINTS = "trimtab.balancers"
_FUNCTION_IN_A_FILE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")
_FUNCTION_IN_MEMORY = re.compile(r"<function \d+>")


def built_in_names() -> list[str]:
    modules = [module.name for module in pkgutil.iter_modules(strategies.__path__)]
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def plug_in_file(strategy: str) -> str | None:
    match = _FUNCTION_IN_A_FILE.fullmatch(strategy)
    return match["file"] if match else None


def in_memory(number: int) -> str:
    """What stands in the options for a function that the API was given."""
    return f"<function {number}>"


def _known_strategy(text: str) -> str:
    text = text.strip()
    if text.lower() in built_in_names():
        return text.lower()
    if plug_in_file(text) or _FUNCTION_IN_MEMORY.fullmatch(text) or text in installed():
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


Strategy = Annotated[str, AfterValidator(_known_strategy)]
Budget = Annotated[int | str, BeforeValidator(_known_budget)]
