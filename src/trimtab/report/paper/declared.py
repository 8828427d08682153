"""Figures and tables as the config declares them."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trimtab.support.options import AnyCase, Names, OneOrMore, Section

PLOT = "plot"
SCRIPT = "script"
SUMMARY_TABLE = "summary"


def _lower_words(value: Any) -> Any:
    """Turn forms such as Heat_map and Upper Left into heat-map and upper-left."""
    return "-".join(value.lower().replace("_", " ").split()) if isinstance(value, str) else value


Word = BeforeValidator(_lower_words)
Inches = Annotated[float, Field(ge=1.5, le=30)]
Scale = Annotated[Literal["linear", "log", "log2", "log10", "symlog"], Word]
Mark = Literal["line", "dot", "bar", "box", "histogram", "ecdf", "heat-map"]
Interval = Literal["sd", "se", "ci", "range", "iqr"]
Dash = Literal["solid", "dashed", "dotted", "dash-dot", "long-dashed", "dash-dot-dot", "sparse-dotted"]
Hatch = Annotated[str, Field(pattern=r"^[/\\|+xoO.*-]{0,12}$")]
Values = Annotated[list[str | bool], OneOrMore]
LegendPlace = Literal["below", "right", "none", "upper-left", "upper-right", "lower-left", "lower-right"]
Decimals = Annotated[int, Field(ge=0, le=15)]

_PLOT_KEYS = {
    *("table", "mark", "x", "y", "colour", "marker", "row", "column", "interval", "bins", "pool", "derive"),
    *("estimator", "errors", "baseline", "invert", "order", "hue_order", "row_order", "col_order"),
    *("palette", "dashes", "hatches"),
}
_MARKS_THAT_TAKE: dict[str, tuple[Mark, ...]] = {
    "y": ("line", "dot", "bar", "box", "heat-map"),
    "marker": ("line", "dot"),
    "interval": ("line", "dot", "bar"),
    "errors": ("line", "dot", "bar"),
    "estimator": ("line", "dot", "bar", "heat-map"),
    "bins": ("histogram",),
    "palette": ("line", "dot", "bar", "box", "histogram", "ecdf"),
    "dashes": ("line", "ecdf"),
    "hatches": ("bar", "box", "histogram"),
}
_NEEDS = {"hue_order": "colour", "row_order": "row", "col_order": "column", "invert": "baseline"}
_OF_THE_MEAN = ("sd", "se", "ci")


class Style(Section):
    font: Annotated[Literal["sans", "sans-serif", "serif", "monospace"], Word] | None = None
    """`sans` (DejaVu Sans, if not given), `serif` (STIX, which matches Times) or `monospace`."""
    size: Annotated[float, Field(ge=5, le=24)] | None = None
    """Of the type, in points; 8 if not given. Ticks and legends are an eighth smaller."""
    rc: dict[str, str | bool | float | list[str | float]] = {}
    """Any of matplotlib's settings, such as `axes.grid`."""

    def over(self, general: "Style") -> "Style":
        return Style(font=self.font or general.font, size=self.size or general.size, rc=general.rc | self.rc)


class _WithSeabornsNames(Section):
    _OUR_NAMES: ClassVar = {"hue": "colour"}
    hue: str | None = None
    """seaborn's name for `colour`."""

    @model_validator(mode="before")
    @classmethod
    def _with_our_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = {str(key).strip().lower(): key for key, value in given.items() if value is not None}
        for theirs, ours in cls._OUR_NAMES.items():
            if theirs in keys and ours in keys:
                raise ValueError(f"{theirs} and {ours} are two names of one key; give one")
            if theirs in keys:
                others = {key: value for key, value in given.items() if str(key).strip().lower() not in (theirs, ours)}
                given = others | {ours: given[keys[theirs]]}
        return given


class Labels(_WithSeabornsNames):
    title: str | None = None
    """A title above the figure. In all labels, text between two `$` is mathematics."""
    x: str | None = None
    """Replaces the label of the x axis."""
    y: str | None = None
    """Replaces the label of the y axis."""
    colour: str | None = None
    """The title of a plot's legend, or the label of its colour bar."""
    names: dict[str, str] = {}
    """Other words for names in legends, panel titles and ticks. Each must match something."""


class Scales(Section):
    x: Scale | None = None
    """`linear`, `log` (or `log10`), `log2` or `symlog`."""
    y: Scale | None = None
    """The same for the y axis."""


class AxisLimits(Section):
    x: tuple[float | None, float | None] | None = None
    """The two ends of the x axis; `null` leaves one to the data."""
    y: tuple[float | None, float | None] | None = None
    """The same for the y axis."""


class Line(Section):
    x: float | None = None
    """Where a vertical line stands."""
    y: float | None = None
    """Where a horizontal line lies."""
    slope: float | None = None
    """Of a line through the origin, such as 1 for an ideal speed-up."""
    label: str | None = None
    """Words beside it."""

    @model_validator(mode="after")
    def _is_one_line(self) -> Self:
        if [self.x, self.y, self.slope].count(None) != 2:
            raise ValueError("give one of x, y and slope")
        return self


class Exhibit(Section):
    """What a figure and a table share."""

    data: str | Annotated[list[str], Field(min_length=1)]
    """The result, as `study/name`, such as `replay/stencil3d`; or a list of them; or a study that is a pattern."""
    table: str = SUMMARY_TABLE
    """A table of the results, for a plot or a table. `summary` has a row of headline numbers for each result."""
    derive: dict[str, str] = {}
    """New columns, each with its formula, such as `rate: bytes / elapsed_s`."""
    select: dict[str, Values] = {}
    """Keeps the rows whose column has one of the values."""
    pool: Names = []
    """Settings, such as `budget`, whose values a plot or a table may average together. Otherwise that is an error."""
    estimator: Annotated[Literal["mean", "median"], Word] = "mean"
    """What stands for several repeats: their `mean` or their `median`."""
    width: Annotated[Literal["column", "page"], AnyCase] | Inches = "column"
    """`column` (3.4 in), `page` (7 in), or inches."""
    style: Style = Style()
    """Its own style, over that of the top level. A table takes only the size."""
    note: str | None = None
    """Words to add to the mark of an estimate or a model, such as "Simulated"."""
    caption: str | None = None
    """For the page, and for a figure's LaTeX file."""

    @property
    def references(self) -> list[str]:
        return [self.data] if isinstance(self.data, str) else self.data

    def _check_interval(self, interval: Interval | None) -> None:
        if self.estimator == "median" and interval in _OF_THE_MEAN:
            raise ValueError(f"{interval} is an interval of the mean; with the median, use iqr or range")


class Declared(_WithSeabornsNames, Exhibit):
    _OUR_NAMES: ClassVar = {"hue": "colour", "col": "column", "errorbar": "interval"}
    kind: str
    """What to draw; docs/figures.md lists the kinds."""
    labels: Labels = Labels()
    """Text to change."""
    height: Inches | None = None
    """In inches; chosen from the content if not given."""
    formats: Annotated[list[Annotated[Literal["pdf", "svg", "png"], AnyCase]], OneOrMore, Field(min_length=1)] = ["pdf"]
    """The files to write."""
    scales: Scales = Scales()
    """Logarithmic axes."""
    limits: AxisLimits = AxisLimits()
    """The ranges of the axes."""
    lines: Annotated[list[Line], OneOrMore] = []
    """Reference lines."""
    legend: Annotated[LegendPlace, Word] = "below"
    """`below`, `right`, `none`, or a corner of the first panel, such as `upper-left`."""
    mark: Annotated[Mark, Word] = "line"
    """How a plot draws: `line`, `dot`, `bar`, `box`, `histogram`, `ecdf` or `heat-map`."""
    x: str | None = None
    """The column on a plot's x axis."""
    y: Names = []
    """The column on its y axis. Several become the columns `metric` and `value`."""
    colour: str | None = None
    """The column that sets the colour; in a heat map, that of the cells' values."""
    marker: str | None = None
    """The column that sets the shape of the points."""
    row: str | None = None
    """The column with a row of panels for each value."""
    column: str | None = None
    """The column with a column of panels for each value."""
    interval: Annotated[Interval, Word] | None = None
    """Of the rows that share an x: `sd`, `se`, `ci` (95%, by Student's t), `range`, or `iqr` (their middle half)."""
    errorbar: Annotated[Interval, Word] | None = None
    """seaborn's name for `interval`."""
    col: str | None = None
    """seaborn's name for `column`."""
    errors: Annotated[Names, Field(max_length=2)] = []
    """Error bars from the data: a column of margins, or the columns of the low and the high end."""
    baseline: dict[str, str | bool] = {}
    """Divides each value by that of the rows with these values, such as `{threads: 1}`."""
    invert: bool = False
    """Divides the baseline by the value, which makes a speed-up of a time."""
    order: Values = []
    """The names that come first on the axis of names. The others follow."""
    hue_order: Values = []
    """The same for the colours."""
    row_order: Values = []
    """The same for the rows of panels."""
    col_order: Values = []
    """The same for the columns of panels."""
    palette: dict[str, str] = {}
    """Colours, by the names in the column `colour`."""
    dashes: dict[str, Annotated[Dash, Word]] = {}
    """The same for lines: `solid`, `dashed`, `dotted`, `dash-dot`, `long-dashed`, `dash-dot-dot`, `sparse-dotted`."""
    hatches: dict[str, Hatch] = {}
    """The same for bars, boxes and histograms, as matplotlib writes them: `////`, `xxx`, `...`, or `''` for none."""
    bins: Annotated[int, Field(ge=1, le=1000)] = 20
    """Of a histogram."""
    script: Annotated[str, Field(pattern=r"^.+\.py:\w+$")] | None = None
    """For the kind `script`: `file.py:function`, which is called with the results and the figure."""

    @property
    def script_file(self) -> str | None:
        return self.script.rpartition(":")[0] if self.script else None

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True))
        if (self.kind == SCRIPT) != (self.script is not None):
            raise ValueError("the kind script and the key script, as in figures/mine.py:draw, go together")
        if self.kind == SCRIPT and self.select:
            raise ValueError("select does not apply to a script, which gets whole results")
        if self.kind == PLOT:
            self._check_plot(given)
        elif misplaced := sorted(given & _PLOT_KEYS):
            raise ValueError(f"{misplaced[0]} applies to the kind plot only")
        elif self.labels.colour is not None:
            raise ValueError("labels.colour applies to the kind plot only")
        return self

    def _check_plot(self, given: set[str]) -> None:
        for key, marks in _MARKS_THAT_TAKE.items():
            if key in given and self.mark not in marks:
                raise ValueError(f"{key} does not apply to the mark {self.mark}, only to {', '.join(marks)}")
        needed = ["x", "y"] if self.mark in _MARKS_THAT_TAKE["y"] else ["x"]
        if self.mark == "heat-map":
            needed.append("colour")
        for key in needed:
            if key not in given:
                raise ValueError(f"the mark {self.mark} needs a column for {key}")
        for key, other in _NEEDS.items():
            if key in given and other not in given and not (other == "colour" and len(self.y) > 1):
                raise ValueError(f"{key} needs {other}")
        if self.errors and (self.interval or len(self.y) > 1):
            raise ValueError("errors takes the place of interval, and goes with one y")
        self._check_interval(self.interval)
        if self.mark == "heat-map" and (len(self.y) > 1 or given & {"scales", "limits", "lines"}):
            raise ValueError("a heat map takes one y, and no scales, limits or lines")


class DeclaredTable(Exhibit):
    rows: Names = []
    """The columns whose values name the rows. Rows that share them are averaged. If not given, all rows are kept."""
    columns: Annotated[Names, Field(min_length=1)]
    """The columns to show, after those."""
    pivot: str | None = None
    """The column with a set of `columns` for each of its values, side by side."""
    order: dict[str, Values] = {}
    """For a column of `rows` or the `pivot`: the values that come first."""
    rounding: Decimals | dict[str, Decimals] = {}
    """The digits after the point, for all columns or by column. Otherwise they follow the interval, or are three."""
    headings: dict[str, str] = {}
    """By column. Text between two `$` is mathematics."""
    names: dict[str, str] = {}
    """Other words for names in the cells. Each must match something."""
    interval: Annotated[Interval, Word] | None = None
    """To print after each value: the margin `sd`, `se` or `ci`, or the two ends of `range` or `iqr`."""
    booktabs: bool = False
    """Draws the rules with LaTeX's package booktabs, which the paper must load."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.pivot and (not self.rows or self.pivot in (*self.rows, *self.columns)):
            raise ValueError("pivot needs rows, and a column that is in neither rows nor columns")
        self._check_interval(self.interval)
        return self
