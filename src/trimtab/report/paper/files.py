"""Writing the files of a declared figure or table."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.report import latex
from trimtab.report.figures import style
from trimtab.report.figures.cuts import mark_cuts
from trimtab.report.figures.fit import require_fit, require_room_on_a_page
from trimtab.report.figures.greyscale import tell_apart_in_grey
from trimtab.report.figures.kind import FigureKind, Pick
from trimtab.report.figures.layout import lay_out
from trimtab.report.figures.render import add_heading, empty_figure, provenance_mark, saved
from trimtab.report.marks import join_marks
from trimtab.report.page.entries import PREVIEW, ROWS_ON_THE_PAGE, ChapterTable, PageEntry
from trimtab.report.page.formulas import formula_images
from trimtab.report.paper.adjust import adjust, matplotlib_settings
from trimtab.report.paper.data import NamedResult, mark_of, rows_of, selected
from trimtab.report.paper.declared import Declared, DeclaredTable, Exhibit
from trimtab.report.paper.labels import Renamer, allow_mathematics, put_in_words
from trimtab.report.paper.pooling import pooling_mark
from trimtab.report.paper.table import Words, fitted_latex, table_of
from trimtab.storage.results import write_csv

_CAPTIONED = "captioned"
Drawing = Callable[[Figure, Renamer], str]
"""Draws on an empty figure, with the user's labels, and returns the mark that it must carry."""


def _width_of(declared: Exhibit) -> float:
    return style.WIDTHS[declared.width] if isinstance(declared.width, str) else declared.width


def write_figure(declared: Declared, draw: Drawing, name: str, stem: Path) -> None:
    for suffix in dict.fromkeys([*declared.formats, "png"]):
        # Each format on its own, so that nothing which saving one leaves in the figure can reach another.
        with style.house_style(matplotlib_settings(declared.style)):
            figure, mark = _finished_figure(declared, draw)
            image = saved(figure, suffix)
        if suffix in declared.formats:
            stem.with_suffix(f".{suffix}").write_bytes(image)
        if suffix == "png":
            (stem.parent / PREVIEW).parent.mkdir(exist_ok=True)
            (stem.parent / PREVIEW).write_bytes(image)
    if "pdf" in declared.formats:
        _write_with_caption(declared, draw, mark, stem)
    _write_entry(declared, name, stem, [*declared.formats, *["tex"] * ("pdf" in declared.formats)], mark)


def _write_with_caption(declared: Declared, draw: Drawing, mark: str, stem: Path) -> None:
    """Write the figure for a paper, where its mark is in the caption. The files that may travel alone keep theirs."""
    image = stem.with_suffix(".pdf")
    if mark:
        image = stem.parent / _CAPTIONED / image.name
        image.parent.mkdir()
        with style.house_style(matplotlib_settings(declared.style)):
            image.write_bytes(saved(_finished_figure(declared, draw, shows_mark=False)[0], "pdf"))
    caption = Words(declared.caption, is_from_config=True) if declared.caption else Words(_caption_of(declared))
    in_results = f"paper/{stem.name}/{image.relative_to(stem.parent)}"
    source = latex.captioned(in_results, _width_of(declared), caption.latex(), mark, stem.name)
    stem.with_suffix(".tex").write_text(source, encoding="utf-8")


def _caption_of(declared: Exhibit) -> str:
    return declared.caption or f"From {', '.join(declared.references)}."


def _finished_figure(declared: Declared, draw: Drawing, shows_mark: bool = True) -> tuple[Figure, str]:
    figure = empty_figure(_width_of(declared))
    labels = declared.labels
    renamed = Renamer(labels.names)
    mark = join_marks([draw(figure, renamed), declared.note])
    renamed.require_all_used("labels.names")
    adjust(figure, declared)
    if declared.script is None:
        mark = join_marks([mark, mark_cuts(figure)])
    add_heading(figure, labels.title, mark if shows_mark else "")
    given = [labels.title, labels.x, labels.y, labels.colour, *labels.names.values()]
    allow_mathematics(figure, [*given, *(line.label for line in declared.lines)])
    if declared.height is None:
        require_room_on_a_page(figure)
    else:
        figure.set_figheight(declared.height)
    lay_out(figure)
    require_fit(figure)
    return figure, mark


def write_declared(
    declared: Declared, kinds: Mapping[str, FigureKind], result: Result, stem: Path, name: str = ""
) -> None:
    """Write a figure of a fixed kind, with its data as CSV. `kinds` are those of the result's study."""
    kind = kinds.get(declared.kind)
    all_rows = kind.rows_of(result) if kind else None
    if kind is None or all_rows is None:
        possible = ", ".join(name for name, other in kinds.items() if other.rows_of(result) is not None)
        source = declared.references[0]
        raise InputError(f"{source} has no data for a {declared.kind} figure; it can give: {possible or 'none'}")
    rows = selected(all_rows, declared.select)
    shown, note = Pick(rows) if declared.select else kind.overview(rows, _width_of(declared))

    def draw(figure: Figure, renamed: Renamer) -> str:
        named = shown.assign(**{kind.name_column: shown[kind.name_column].map(renamed)}) if kind.name_column else shown
        kind.draw(figure, named, result)
        tell_apart_in_grey(figure)
        put_in_words(figure, declared.labels, renamed)
        return provenance_mark(kind, shown, result, note)

    write_figure(declared, draw, name, stem)
    write_csv(rows, stem.with_suffix(".csv"))


def write_plot(
    declared: Declared, results: Sequence[NamedResult], name: str, stem: Path, colours: Mapping[str, str]
) -> None:
    """Write a plot of any columns, with its data as CSV. `colours` are those of names that have their own."""
    from trimtab.report.paper.plot import draw_plot  # seaborn takes a second to import
    from trimtab.report.paper.plot_data import plot_of

    rows = rows_of(declared, results)
    plot = plot_of(declared, rows)
    shown = declared.y if plot.number_keys == ["y"] else [plot.columns[key] for key in plot.number_keys]
    if plot.shows_numbers("x"):
        shown = list(dict.fromkeys([*shown, plot.columns["x"]]))
    pooled = pooling_mark(
        declared,
        results,
        plot.rows[plot.is_drawable],
        places=[column for key, column in plot.columns.items() if key not in plot.pooled_keys],
        values=[plot.columns[key] for key in plot.pooled_keys],
        remedy="tell them apart by `colour`, `row` or `column`",
    )
    has_interval = declared.interval or declared.errors
    on_baseline = "Intervals take the baseline as exact" if declared.baseline and has_interval else ""
    mark = join_marks(
        [mark_of(declared, results, rows, [*shown, *declared.errors]), pooled, plot.omissions, on_baseline]
    )

    def draw(figure: Figure, renamed: Renamer) -> str:
        draw_plot(figure, plot, renamed, colours)
        return mark

    write_figure(declared, draw, name, stem)
    kept = [*results[0].labels, *plot.columns.values(), *declared.select, *declared.baseline, *declared.pool]
    table = plot.rows[[column for column in dict.fromkeys([*kept, *declared.errors, "basis"]) if column in plot.rows]]
    if declared.baseline or declared.estimator != "mean" or has_interval:
        table = table.assign(drawn=plot.drawn["estimate"])
    if has_interval:
        table = table.assign(drawn_low=plot.drawn["low"], drawn_high=plot.drawn["high"])
    write_csv(table, stem.with_suffix(".csv"))


def write_table(declared: DeclaredTable, results: Sequence[NamedResult], name: str, stem: Path) -> None:
    rows = rows_of(declared, results)
    with style.house_style():
        values, columns = table_of(declared, rows)
        places = [*declared.rows, *filter(None, [declared.pivot])]
        averaged = declared.columns if declared.rows else []
        pooled = pooling_mark(declared, results, rows, places=places, values=averaged, remedy="add to `rows`")
        mark = join_marks([mark_of(declared, results, rows, declared.columns), pooled, declared.note])
        source = fitted_latex(
            columns, _width_of(declared), declared.style.size or style.TEXT_PT, mark, declared.booktabs
        )
    stem.with_suffix(".tex").write_text(source, encoding="utf-8")
    write_csv(values, stem.with_suffix(".csv"))
    table = ChapterTable(
        title=name,
        headings=[column.title for column in columns],
        numeric=[column.is_numeric for column in columns],
        rows=[
            [column.cells[at].text for column in columns] for at in range(min(len(columns[0].cells), ROWS_ON_THE_PAGE))
        ],
        total=len(columns[0].cells),
    )
    _write_entry(declared, name, stem, ["tex", "csv"], mark, table)


def _write_entry(
    declared: Exhibit, name: str, stem: Path, suffixes: Sequence[str], mark: str, table: ChapterTable | None = None
) -> None:
    files = [f"{stem.name}.{suffix}" for suffix in suffixes]
    caption = _caption_of(declared)
    words = [*declared.headings.values(), *declared.names.values()] if isinstance(declared, DeclaredTable) else []
    with style.house_style({"text.parse_math": True}):
        formulas = formula_images([declared.caption or "", *words])
    entry = PageEntry(
        formulas=formulas, name=name, caption=caption, files=files, width_in=_width_of(declared), mark=mark, table=table
    )
    entry.write(stem.parent)
