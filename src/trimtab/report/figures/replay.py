"""Figures of balancing and replay."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.balance.replay import SETTING
from trimtab.report.figures import style
from trimtab.report.figures.style import COLOURS, Kind, key, legend, lines, panels, whole_ticks
from trimtab.tables import Result


def _by_phase_rows(result: Result) -> pd.DataFrame:
    totals, phases = result.tables["totals"], result.tables["phases"]
    rows = phases.merge(totals[[*SETTING, "total_time"]])[[*SETTING, "total_time", "phase", "max_load"]]
    bound = phases[phases["strategy"] != "recorded"].groupby("phase", as_index=False)["load_bound"].min()
    return pd.concat(
        [rows, bound.rename(columns={"load_bound": "max_load"}).assign(strategy="bound")], ignore_index=True
    )


def _best_by_phase(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Of each strategy's settings among the rows, the one with the least total."""
    best = rows.sort_values("total_time", kind="stable").drop_duplicates("strategy")[SETTING]
    labels = {
        row.strategy: f"{row.strategy}, period {row.period:.0f}" + f", {row.budget}" * (row.budget != "unlimited")
        for row in best.itertuples()
        if row.strategy not in ("none", "recorded", "bound")
    }
    _by_phase(figure, rows.merge(best), result, labels)


def _by_phase(figure: Figure, rows: pd.DataFrame, result: Result, labels: dict[str, str] | None = None) -> None:
    [axes] = panels(figure)
    entries = lines(axes, rows, "phase", "max_load", "strategy")
    legend(figure, {(labels or {}).get(name, name): line for name, line in entries.items()})
    axes.set(
        xlabel="Phase",
        ylabel=f"Maximum PE load ({result.summary['unit']})",
        ylim=(0, 1.05 * rows["max_load"].max() or 1),
    )
    whole_ticks(axes.xaxis)


def _balanced_rows(result: Result) -> pd.DataFrame:
    series = {"max_load_before": "recorded", "max_load": result.summary["strategy"], "load_bound": "bound"}
    table = result.tables["summary"]
    return pd.concat(table[["phase"]].assign(strategy=name, max_load=table[column]) for column, name in series.items())


def _grid_rows(result: Result) -> pd.DataFrame | None:
    totals = result.tables["totals"]
    rows = totals[~totals["strategy"].isin(["none", "recorded"])][[*SETTING, "speedup", "migrations", "within_budget"]]
    return rows if len(rows) > 1 and result.summary["phases"] > 1 and rows["speedup"].notna().all() else None


def _grid(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = rows.assign(
        name=rows["strategy"] + (", " + rows["budget"]).where(rows["budget"] != "unlimited", ""),
        text=rows["speedup"].map("{:.2f}".format)
        + np.where(rows["within_budget"], "", "*")
        + rows["migrations"].map("\n({:,})".format),
    )
    order = rows["name"].unique()
    values, texts = (
        rows.pivot(index="name", columns="period", values=name).reindex(order) for name in ("speedup", "text")
    )
    [axes] = panels(figure, height=0.5 + 0.3 * len(values))
    colour_bar = {"label": "Speed-up"}
    sns.heatmap(
        values,
        annot=texts,
        fmt="",
        cmap=style.HEAT,
        vmin=min(1, rows["speedup"].min()),
        annot_kws={"size": 7, "linespacing": 1},
        linewidths=0.5,
        cbar=not style.is_narrow(figure),
        cbar_kws=colour_bar,
        yticklabels=True,
        ax=axes,
    )
    axes.set(xlabel="Period (phases)", ylabel="")
    axes.tick_params(length=0, labelrotation=0)


def _frontier(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    [axes] = panels(figure)
    theirs, ours = rows[rows["series"] == "greedy-refine"], rows[rows["series"] != "greedy-refine"]
    sns.scatterplot(theirs, x="migrations", y="max_load", color=COLOURS["greedy-refine"], s=12, linewidth=0, ax=axes)
    entries = {"greedy-refine candidates": key(COLOURS["greedy-refine"], "o", "")} if len(theirs) else {}
    legend(
        figure,
        entries
        | lines(axes, ours.sort_values("migrations", kind="stable"), "migrations", "max_load", "series", "steps-post"),
    )
    axes.set(
        xlabel="Migrations (objects)",
        ylabel=f"Maximum PE load ({result.summary['unit']})",
        title=f"Phase {result.summary['detail_phase']}",
    )
    whole_ticks(axes.xaxis)


def _pe_loads(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    [axes] = panels(figure, height=2.0)
    ranked = rows.dropna().sort_values("load", ascending=False, kind="stable")
    ranked["rank"] = ranked.groupby("strategy").cumcount() + 1
    ranked = pd.concat(ranked[ranked["strategy"] == name] for name in rows["strategy"].unique())
    legend(figure, lines(axes, ranked, "rank", "load", "strategy"))
    axes.set(
        xlabel="PEs, from the heaviest",
        ylabel=f"Load ({result.summary['unit']})",
        title=f"Phase {result.summary['detail_phase']}",
    )
    whole_ticks(axes.xaxis)


def _views(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    groups, narrow = rows.groupby("spread"), style.is_narrow(figure)
    grid = panels(figure, len(groups), 1 if narrow else 3, 1.4 if narrow else 1.9, sharey=True)
    for axes, (spread, group) in zip(grid, groups, strict=True):
        entries = lines(axes, group, "stall_share", "lost_pct", "view")
        axes.set(xlabel="Stall share (0 to 1)", title=f"Slowest PE {spread:.0%} below the reference")
    figure.supylabel("Time lost to the view (%)")
    legend(figure, entries)


KINDS = {
    "max-load-by-phase": Kind("replay", _by_phase_rows, _best_by_phase),
    "replay-grid": Kind("replay", _grid_rows, _grid),
    "frontier": Kind("replay", lambda result: result.tables.get("frontier"), _frontier),
    "pe-loads": Kind("replay", lambda result: result.tables.get("pe_loads"), _pe_loads),
    "balanced-phases": Kind("balance", _balanced_rows, _by_phase),
    "frequency-views": Kind("frequency", lambda result: result.tables["sweep"], _views),
}
