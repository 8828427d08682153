"""The keys that change any kind of figure: its style, scales, limits, reference lines and legend."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator

from trimtab.errors import InputError
from trimtab.report.figures import parts, style
from trimtab.report.paper.declared import Declared, LegendPlace, Line, Style
from trimtab.support.names import nearest
from trimtab.support.palette import GREY

LOGARITHMIC = ("log", "log2", "log10")
_POINTS_OF_A_SLOPE = 100
_FONTS: dict[str, dict[str, object]] = {
    "serif": {"font.family": ["STIXGeneral", "DejaVu Serif"], "mathtext.fontset": "stix"},
    "monospace": {"font.family": "DejaVu Sans Mono"},
}
_OF_FULL_SIZE = ("font.size", "figure.labelsize", "figure.titlesize", "axes.labelsize", "axes.titlesize")
_OF_SMALL_SIZE = ("xtick.labelsize", "ytick.labelsize", "legend.fontsize", "legend.title_fontsize")
_REFUSED = {
    "text.usetex": "it needs a LaTeX, whose output differs between machines",
    "text.parse_math": "names from a trace stay text",
    "svg.hashsalt": "the files must be the same every time",
    "savefig.bbox": "the figure must keep its declared width",
    "figure.autolayout": "trimtab lays the figure out",
    "figure.constrained_layout.use": "trimtab lays the figure out",
    "figure.figsize": "use width and height",
    "backend": "use formats",
}


def matplotlib_settings(declared: Style) -> dict[str, object]:
    size = declared.size or style.TEXT_PT
    settings: dict[str, object] = dict(_FONTS.get(declared.font or "", {}))
    settings |= dict.fromkeys(_OF_FULL_SIZE, size)
    settings |= dict.fromkeys(_OF_SMALL_SIZE, size * style.SMALL_TEXT_PT / style.TEXT_PT)
    validators = matplotlib.RcParams.validate
    for key, value in declared.rc.items():
        if key in _REFUSED:
            raise InputError(f"style.rc: {key} cannot be set: {_REFUSED[key]}")
        if key not in validators:
            raise InputError(f"style.rc: matplotlib has no setting {key!r}; {nearest(key, validators, most=0)}")
        try:
            settings[key] = validators[key](value)
        except (ValueError, TypeError) as error:
            raise InputError(f"style.rc: {key}: {error}") from None
    return settings


def adjust(figure: Figure, declared: Declared) -> None:
    panels = [axes for axes in figure.axes if axes.get_navigate()]  # a colour bar is no panel
    for name in ("x", "y"):
        if scale := getattr(declared.scales, name):
            for axes in _with_numbers(panels, name, "scales"):
                _set_scale(axes, name, scale)
        if limits := getattr(declared.limits, name):
            for axes in _with_numbers(panels, name, "limits"):
                _set_limits(axes, name, limits)
    for line in declared.lines:
        for axes in _with_numbers(panels, "y" if line.x is None else "x", "lines"):
            _draw_line(axes, line)
    if declared.legend != "below":
        _move_legend(figure, declared.legend)


def _axis(axes: Axes, name: str) -> Axis:
    return axes.xaxis if name == "x" else axes.yaxis


def _with_numbers(panels: list[Axes], name: str, key: str) -> list[Axes]:
    def has_names(axis: Axis) -> bool:
        is_fixed = isinstance(axis.get_major_locator(), FixedLocator)
        return axis.have_units() or (is_fixed and (axis.get_inverted() or name == "x") and axis.get_scale() == "linear")

    found = [axes for axes in panels if not has_names(_axis(axes, name))]
    if not found:
        raise InputError(f"{key}: the {name} axis of this figure shows names, not numbers")
    return found


def _set_scale(axes: Axes, name: str, scale: str) -> None:
    axis = _axis(axes, name)
    if scale in LOGARITHMIC:
        _refuse_hiding_points(axes, name)
        axes.set(**{f"{name}scale": "log"})
        if min(axis.get_view_interval()) <= 0:
            axes.autoscale(axis="x" if name == "x" else "y")
        (parts.log_x if name == "x" else parts.log_y)(axes)
    else:
        axes.set(**{f"{name}scale": scale})
    if scale == "log2":
        axis.set_major_locator(LogLocator(base=2, numticks=9))
        axis.set_minor_locator(NullLocator())
    if scale == "symlog":
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _refuse_hiding_points(axes: Axes, name: str) -> None:
    for line in axes.lines:
        values = np.asarray(line.get_xydata())[:, "xy".index(name)]
        if line.get_gid() is None and line.get_transform() == axes.transData and (values <= 0).any():
            raise InputError(f"scales.{name}: a log axis cannot show {np.nanmin(values):g}; use symlog, or select")


def _set_limits(axes: Axes, name: str, limits: tuple[float | None, float | None]) -> None:
    if _axis(axes, name).get_scale() == "log" and any(end is not None and end <= 0 for end in limits):
        raise InputError(f"limits.{name}: the ends of a log axis must be above 0")
    axes.set(**{f"{name}lim": limits})


def _draw_line(axes: Axes, line: Line) -> None:
    if line.x is not None:
        drawn = axes.axvline(line.x)
        anchor = (line.x, 1.0)
    elif line.y is not None:
        drawn = axes.axhline(line.y)
        anchor = (1.0, line.y)
    else:
        spaced = np.geomspace if axes.get_xscale() == "log" else np.linspace
        x = spaced(*axes.get_xlim(), _POINTS_OF_A_SLOPE)
        y = x * (line.slope or 0)
        [drawn] = axes.plot(x, y, scalex=False)
        last_shown = np.flatnonzero(y <= max(axes.get_ylim())).max(initial=0)
        anchor = (x[last_shown], y[last_shown])
    drawn.set(color=GREY, linestyle="--", linewidth=style.THIN_LINE_PT, marker="", zorder=1.5)
    if line.label:
        offset = (-2, -2) if line.slope is None else (-8, 0)
        label = axes.annotate(line.label, anchor, offset, drawn.get_transform(), "offset points")
        label.set(
            ha="right", va="top" if line.slope is None else "center", fontsize=style.small_text_pt(), in_layout=False
        )


def _move_legend(figure: Figure, place: LegendPlace) -> None:
    if not figure.legends:
        return
    legend = figure.legends[0]
    keys = [key for key in legend.legend_handles if key is not None]
    labels = [text.get_text() for text in legend.get_texts()]
    title = legend.get_title().get_text() or None
    legend.remove()
    if place == "right":
        figure.legend(keys, labels, title=title, loc="outside right center")
    elif place != "none":
        figure.axes[0].legend(keys, labels, title=title).set(loc=place.replace("-", " "))
