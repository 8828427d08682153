"""Making a figure read without colour: series that would be the same grey get a dash, a shape or a hatch."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from trimtab.report.figures import style

_LEAST_CONTRAST = {Patch: 0.15, Line2D: 0.25}
"""Greys that are closer, from 0 for black to 1 for white, look alike on paper. Thin lines need more."""
_LUMA = (0.299, 0.587, 0.114)
_HATCHES = (".....", "|||||", "-----", "+++++", "ooo")
"""None is slanted, since that marks a guess in some figures."""
_MOST_HATCHED = 500
"""More areas are too thin to show a hatch, and slow to draw with one."""
_LEAST_SHAPE_PT = 3.5
_NONE = ("", "None", "none", " ")


def tell_apart_in_grey(figure: Figure) -> None:
    """Go by the legends, since what a reader must tell apart is in one."""
    for legend in [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]:
        earlier: list[Artist] = []
        for key in legend.legend_handles:
            if not isinstance(key, Line2D | Patch):
                continue
            if any(look_alike(key, other) for other in earlier):
                drawn = list(_drawn_like(figure, key))
                if sum(len(one.get_paths()) for one in drawn if isinstance(one, PolyCollection)) <= _MOST_HATCHED:
                    _restyle([key, *drawn], earlier)
            earlier.append(key)


def look_alike(one: Artist, other: Artist) -> bool:
    """Return whether two keys differ only in their hue."""
    is_one_grey = abs(_grey(one) - _grey(other)) < _LEAST_CONTRAST[Line2D if isinstance(one, Line2D) else Patch]
    return is_one_grey and _pattern(one) == _pattern(other) and _colour(one) != _colour(other)


def is_dark(colour: str) -> bool:
    """Return whether ink would not show on it."""
    return bool(np.dot(to_rgba(colour)[:3], _LUMA) < 2 * _LEAST_CONTRAST[Patch])


def _rgba(artist: Artist) -> tuple[float, ...]:
    if isinstance(artist, Line2D):
        return to_rgba(artist.get_color(), artist.get_alpha())
    colours = np.reshape(artist.get_facecolor(), (-1, 4))  # type: ignore[attr-defined]
    return tuple(colours[0]) if len(colours) and (colours == colours[0]).all() else (1, 1, 1, 0)


def _colour(artist: Artist) -> str:
    red, green, blue, _ = _rgba(artist)
    return to_hex((red, green, blue))


def _grey(artist: Artist) -> float:
    *rgb, alpha = _rgba(artist)
    return float(1 - alpha * (1 - np.dot(rgb, _LUMA)))


def _pattern(artist: Artist) -> tuple[object, ...]:
    if isinstance(artist, Line2D):
        dash = None if artist.get_linestyle() in _NONE else artist._unscaled_dash_pattern  # type: ignore[attr-defined]
        return (
            dash,
            None if artist.get_marker() in _NONE else artist.get_marker(),
            artist.get_markerfacecolor() in ("white", "none"),
        )
    return (artist.get_hatch() or None,)  # type: ignore[attr-defined]


def _drawn_like(figure: Figure, key: Line2D | Patch) -> Iterator[Artist]:
    for axes in figure.axes:
        areas = [*axes.patches, *(one for one in axes.collections if isinstance(one, PolyCollection))]
        for artist in axes.lines if isinstance(key, Line2D) else areas:
            if _colour(artist) == _colour(key) and _is_of(artist, key):
                yield artist


def _is_of(artist: Artist, key: Line2D | Patch) -> bool:
    """A line may lack its key's shape, or be only its points."""
    pairs = zip(_pattern(artist), _pattern(key), strict=True)
    return all(own == wanted or (isinstance(key, Line2D) and None in (own, wanted)) for own, wanted in pairs)


def _restyle(artists: list[Artist], earlier: list[Artist]) -> None:
    key = artists[0]
    # A shape comes first, since a dash may mean something, such as a model's values.
    has_a_shape = isinstance(key, Line2D) and _pattern(key)[1] is not None
    for turn in count(1):
        for artist in artists:
            if not isinstance(artist, Line2D):
                artist.set(hatch=_HATCHES[(turn - 1) % len(_HATCHES)])
            elif has_a_shape and _pattern(artist)[1] is not None:
                artist.set_marker(style.nth_marker(turn))
                artist.set_markersize(max(artist.get_markersize(), _LEAST_SHAPE_PT))
            elif not has_a_shape and _pattern(artist)[0] is not None:
                artist.set_linestyle(style.nth_dash(turn))
        if turn > len(earlier) or not any(look_alike(key, other) for other in earlier):
            return
