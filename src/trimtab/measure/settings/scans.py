"""A scan: the values of each parameter, which of their combinations are measured, and their place in a command."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product

MOST_SCAN_POINTS = 1000
_MOST_COMBINATIONS = 100_000
Parameters = tuple[tuple[str, str], ...]
"""One point of a scan: each parameter's name and value."""
Scan = Mapping[str, Sequence[str]]
OUT = "out"
REPEAT = "repeat"
"""These two are filled in for each run."""
_FIELD = re.compile(r"\{\{(\w+)\}\}|\{(\w+)\}")
_NAMED_FIELD = re.compile(r"(?<![$%@{])\{([A-Za-z_]\w*)\}(?!\})")


def filled_in(template: str, values: Mapping[str, str]) -> str:
    """Put the values in place of their `{name}`. Other braces stay."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def fields_in(templates: Iterable[str]) -> set[str]:
    return {name for template in templates for name in re.findall(r"\{(\w+)\}", template)}


def refuse_unknown_fields(template: str, known: Collection[str], key: str) -> None:
    """Raise for a `{name}` that nothing fills in. A shell's `${name}` and a doubled `{{name}}` are none."""
    for name in _NAMED_FIELD.findall(template):
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, 1, cutoff=0.5)
            hint = f"did you mean {{{close[0]}}}?" if close else f"the names here are {', '.join(known)}."
            raise ValueError(
                f"{key}: nothing fills in {{{name}}}; {hint} For the braces themselves, write {{{{{name}}}}}"
            )


def with_single_braces(template: str, known: Collection[str]) -> str:
    return _FIELD.sub(lambda found: f"{{{found[1]}}}" if found[1] and found[1] not in known else found[0], template)


def points_of(scan: Scan, together: Sequence[Sequence[str]], exclude: Sequence[Scan]) -> list[Parameters]:
    """Return the points in the order of the scan. Without a scan there is one, which is empty."""
    combinations = (dict(pair for step in steps for pair in step) for steps in product(*_axes(scan, together)))
    kept = [values for values in combinations if not any(matches(values, rule) for rule in exclude)]
    return [tuple((name, values[name]) for name in scan) for values in kept]


def _axes(scan: Scan, together: Sequence[Sequence[str]]) -> list[list[Parameters]]:
    """Return the steps along each parameter, or along each group of those that go together."""
    groups = dict.fromkeys(next((tuple(group) for group in together if name in group), (name,)) for name in scan)
    return [
        [tuple(zip(group, step, strict=True)) for step in zip(*(scan[name] for name in group), strict=True)]
        for group in groups
    ]


def matches(values: Mapping[str, str], wanted: Scan) -> bool:
    return all(any(is_same_value(values.get(name, ""), one) for one in listed) for name, listed in wanted.items())


def is_same_value(first: str, second: str) -> bool:
    return first == second or (number_in(first) is not None and number_in(first) == number_in(second))


def number_in(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else None


def check_scan(scan: Scan, together: Sequence[Sequence[str]], exclude: Sequence[Scan]) -> None:
    grouped = [name for group in together for name in group]
    for key, names in (("together", grouped), ("exclude", [name for rule in exclude for name in rule])):
        if unknown := [name for name in names if name not in scan]:
            raise ValueError(f"{key}: {unknown[0]} is no parameter of the scan, which has {', '.join(scan) or 'none'}")
    if len(set(grouped)) < len(grouped):
        raise ValueError("together: a parameter can be in one group only")
    for group in together:
        if len({len(scan[name]) for name in group}) > 1:
            raise ValueError(f"together: {' and '.join(group)} must have the same number of values")
    axes = _axes(scan, together)
    for steps in axes:
        if len(set(steps)) < len(steps):
            raise ValueError(f"the parameter {steps[0][0][0]} has a value twice")
    for name, values in (entry for rule in exclude for entry in rule.items()):
        if stray := [value for value in values if not matches({name: value}, {name: scan[name]})]:
            raise ValueError(f"exclude: the scan has no {name} of {stray[0]}")
    too_many = ValueError(f"the scan has more than {MOST_SCAN_POINTS:,} combinations")
    if math.prod(map(len, axes)) > _MOST_COMBINATIONS:
        raise too_many
    count = len(points_of(scan, together, exclude))
    if count > MOST_SCAN_POINTS:
        raise too_many
    if not count:
        raise ValueError("exclude leaves nothing of the scan")


def point_name(workload: str, point: Parameters) -> str:
    """Return the name of a workload at a point of its scan, such as `xz (threads=2)`."""
    values = ", ".join(f"{name}={value}" for name, value in point)
    return f"{workload} ({values})" if point else workload
