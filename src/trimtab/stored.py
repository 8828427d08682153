"""Opening a study's result folder. This is the one place where an older format is migrated, and a summary checked."""

from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from trimtab.model.result import Result
from trimtab.readers.uses import Use, read_for
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import changed_error, read_versioned
from trimtab.studies import study_named, study_names


def open_result(folder: Path) -> Result:
    """Return the result as today's code would have written it."""
    with read_for(Use.RESULT, folder):
        result, version = read_versioned(folder)
    stored = study_named(result.study).part("stored") if result.study in study_names() else None
    if stored is None:
        return result
    if version == 1 and hasattr(stored, "from_format_1"):
        try:
            result = stored.from_format_1(result)
        except KeyError as error:
            raise changed_error(folder / SUMMARY, f"{error} is missing") from None
    if fault := summary_fault(result, stored.SUMMARY):
        raise changed_error(folder / SUMMARY, fault)
    return result


@cache
def _adapter_of(summary_type: type) -> TypeAdapter[object]:
    return TypeAdapter(summary_type)


def summary_fault(result: Result, summary_type: type) -> str | None:
    """Return what is wrong with the summary, if anything. JSON has null for a number that is not defined."""
    try:
        _adapter_of(summary_type).validate_python(result.summary)
    except ValidationError as error:
        is_union = hasattr(summary_type, "__args__")
        by_choice: dict[object, list[str]] = {}
        for detail in error.errors():
            choice, *keys = detail["loc"] if is_union else (None, *detail["loc"])
            faults = by_choice.setdefault(choice, [])
            if (detail["type"], detail["input"]) != ("float_type", None):
                faults.append(f"{'.'.join(map(str, keys))}: {detail['msg']}")
        closest: list[str] = min(by_choice.values(), key=len)
        return "; ".join(closest) or None
    return None
