"""Which variant of an experiment a trace is taken from."""

from pathlib import PurePath

from trimtab.errors import InputError
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import Point, every_point
from trimtab.measure.settings.scans import REPEAT, matches
from trimtab.support.names import listed
from trimtab.support.options import KeptByARun

OF_A_RUN = (REPEAT, "clock_level", "machine")
"""What `select` may name besides the scan's parameters."""


def selected_point(settings: Campaign, source: KeptByARun) -> Point:
    points = list(every_point(settings))
    scan = points[0].template.scan
    if unknown := [name for name in source.select if name not in scan and name not in OF_A_RUN]:
        raise InputError(f"select: {unknown[0]} is none of {', '.join([*scan, *OF_A_RUN])}")
    wanted = {name: [value] for name, value in source.select.items() if name in scan}
    chosen = [point for point in points if matches(dict(point.parameters), wanted)]
    if not chosen:
        values = ", ".join(f"{name}={value}" for name, [value] in wanted.items())
        raise InputError(f"select: {source.experiment} has no variant with {values}")
    if len(chosen) > 1:
        open_ones = [name for name in scan if len({dict(point.parameters)[name] for point in chosen}) > 1]
        raise InputError(f"select leaves {len(chosen)} variants of {source.experiment}; add {listed(open_ones)} to it")
    _check_output(chosen[0], source)
    return chosen[0]


def _check_output(point: Point, source: KeptByARun) -> None:
    outputs = point.template.at(point.parameters, {REPEAT: source.select.get(REPEAT, "1")}).outputs
    if source.output is None:
        if not point.template.record:
            raise InputError(f"{source.experiment} is not recorded; give it `record: true`, or name an `output` here")
    elif ".." in PurePath(source.output).parts or not any(map(PurePath(source.output).is_relative_to, outputs)):
        raise InputError(
            f"output: {source.experiment} keeps {listed(outputs) or 'no outputs'}, and not {source.output}"
        )
