"""How each series of a plot is told from the others: by colour, and for greyscale by dash, shape or hatch too."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import seaborn as sns
from matplotlib.colors import is_color_like

from trimtab.errors import InputError
from trimtab.report.figures import style
from trimtab.report.paper.declared import Declared
from trimtab.support.names import nearest

_DISTINCT_COLOURS = 8
"""More series get a scale from dark to light, which needs nothing else."""


class Look(NamedTuple):
    colour: str
    dash: style.Dash = "-"
    marker: str = "o"
    hatch: str = ""


def looks_of(names: Sequence[str], declared: Declared, known_colours: Mapping[str, str]) -> dict[str, Look]:
    for key in ("palette", "dashes", "hatches"):
        for name in getattr(declared, key):
            if name not in names:
                raise InputError(f"{key}: no series is named {name!r}; {nearest(name, names)}")
    for colour in declared.palette.values():
        if not is_color_like(colour):
            raise InputError(f"palette: {colour!r} is no colour; write a name such as black, or '#0072B2' in quotes")
    is_a_scale = len(names) > _DISTINCT_COLOURS
    if is_a_scale:
        known_colours = dict(zip(names, sns.color_palette(style.HEAT, len(names)).as_hex(), strict=True))
    colours = {name: known_colours[name] for name in names if name in known_colours} | declared.palette
    free = (colour for colour in map(style.nth_colour, itertools.count()) if colour not in colours.values())
    looks = {}
    for position, name in enumerate(names):
        turn = 0 if is_a_scale else position
        dash = style.DASHES[declared.dashes[name]] if name in declared.dashes else style.nth_dash(turn)
        hatch = declared.hatches.get(name, style.nth_hatch(turn))
        looks[name] = Look(colours.get(name) or next(free), dash, style.nth_marker(turn), hatch)
    return looks
