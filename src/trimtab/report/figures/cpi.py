"""Figures of the CPI study."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.cpi.runs import is_disturbed, numbers, usable
from trimtab.cpi.slopes import log_slope
from trimtab.imbalance.selection import natural_key
from trimtab.report.figures import style
from trimtab.report.figures.style import COLOURS, CYCLES, REF_CYCLES, Kind, key, legend, log_axis, name_rows, panels
from trimtab.report.words import group_names
from trimtab.tables import Result

METRICS = {"cpi": CYCLES, "ref_cpi": REF_CYCLES}
MOST_PANELS = 12


def _long(result: Result, table: pd.DataFrame, kept: list[str], apart: tuple[str, ...] = ()) -> pd.DataFrame:
    """A row for each CPI of each row, named by its group."""
    keys = [name for name in result.summary["by"] if name in table]
    named = table.assign(group=group_names(table, keys, result.tables["runs"], apart))
    columns = list(dict.fromkeys(["group", *keys, *kept, "basis"]))
    frames = [
        named[columns].assign(metric=label, value=table[name], margin=table.get(f"{name}_margin", np.nan))
        for name, label in METRICS.items()
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset="value")


def _by_workload_rows(result: Result) -> pd.DataFrame | None:
    levels = result.tables["levels"]
    return _long(result, levels, ["clock_level"]).sort_values("group", kind="stable") if len(levels) else None


def _by_workload(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = sorted(rows["group"].unique(), key=natural_key)
    [axes] = panels(figure, height=0.7 + 0.2 * len(names))
    for shift, (metric, group) in zip((-0.17, 0.17), rows.groupby("metric"), strict=False):
        y, margin = pd.Index(names).get_indexer(group["group"]) + shift, group["margin"].fillna(0)
        bars = [np.minimum(margin, 0.9 * group["value"]), margin]
        axes.errorbar(
            group["value"], y, xerr=bars, fmt="o" if metric == CYCLES else "s", color=COLOURS[metric], elinewidth=0.8
        )
    log_axis(axes.xaxis)
    name_rows(axes, names, len(names), 20 if style.is_narrow(figure) else 48)
    axes.grid(axis="y")
    axes.set_xlabel("CPI (cycles per instruction)")
    legend(figure, {name: key(COLOURS[name], "o" if name == CYCLES else "s", "") for name in rows["metric"].unique()})


def _frequency_rows(result: Result) -> pd.DataFrame | None:
    runs, slopes = result.tables["runs"], result.tables["slopes"]
    if slopes["cpi_slope"].isna().all():
        if "projected" not in result.tables:
            return None
        runs = result.tables["projected"].assign(valid=True)
    else:
        runs = runs[usable(runs)]
        runs = runs.assign(ghz=runs["achieved_ghz"].fillna(numbers(runs, "requested_ghz"))).dropna(subset="ghz")
    rows = _long(
        result, runs.assign(disturbed=is_disturbed(runs)), ["ghz", "disturbed", "valid"], apart=("antagonist",)
    )
    return rows.drop(columns="margin").sort_values(["group", "ghz"], kind="stable") if len(rows) else None


def _panel_groups(rows: pd.DataFrame, most: int) -> list[str]:
    """All groups, or an even pick from the flattest to the steepest."""
    names = sorted(rows["group"].unique(), key=natural_key)
    if len(names) <= most:
        return names
    first = rows[rows["metric"] == rows["metric"].iloc[0]].groupby("group")
    by_rise = pd.Series({name: log_slope(group["ghz"], group["value"])[0] for name, group in first}).sort_values().index
    return list(by_rise[np.linspace(0, len(by_rise) - 1, most).round().astype(int)])


def _frequency(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    per_row = 2 if style.is_narrow(figure) else 3
    names, entries = _panel_groups(rows, MOST_PANELS if per_row == 3 else MOST_PANELS // 2), {}
    for axes, name in zip(panels(figure, len(names), per_row, 1.75), names, strict=True):
        shown = rows[rows["group"] == name]
        for (metric, disturbed), group in shown.groupby(["metric", "disturbed"]):
            colour, label = COLOURS[metric], metric + ", antagonist" * disturbed
            if (group["basis"] == "projected").all():
                [entries[f"{metric}, projected"]] = axes.plot(group["ghz"], group["value"], "--", color=colour)
                continue
            marker, face = "o" if metric == CYCLES else "s", "white" if disturbed else colour
            good, missed = group[group["valid"]], group[~group["valid"]]
            axes.plot(good["ghz"], good["value"], marker, color=colour, markerfacecolor=face, markersize=3)
            axes.plot(missed["ghz"], missed["value"], "x", color=style.BLACK, markeredgewidth=0.7)
            entries[label] = key(colour, marker, "", markerfacecolor=face)
            entries |= {"missed its frequency": key(style.BLACK, "x", "")} if len(missed) else {}
            if np.ptp(group["ghz"]) > 0:
                ends = np.array([group["ghz"].min(), group["ghz"].max()])
                fit = np.polyfit(np.log(group["ghz"]), np.log(group["value"]), 1)
                axes.plot(ends, np.exp(np.polyval(fit, np.log(ends))), color=colour, linewidth=0.6, zorder=1)
        # At least as tall as the frequencies are wide, so that a flat line looks flat.
        low, high, span = shown["value"].min(), shown["value"].max(), shown["ghz"].max() / shown["ghz"].min()
        pad = max(1.1, np.sqrt(span * low / high))
        axes.set_ylim(low / pad, high * pad)
        log_axis(axes.xaxis)
        log_axis(axes.yaxis)
        axes.set_title(
            "\n".join(style.shortened(part, 22 if per_row == 2 else 34) for part in name.split(", ", 1)), fontsize=7
        )
        axes.set_xlabel("Frequency (GHz)")
    figure.supylabel("CPI (cycles per instruction)")
    legend(figure, entries)


def _slope_rows(result: Result) -> pd.DataFrame | None:
    slopes, keys = result.tables["slopes"].dropna(subset="cpi_slope"), result.summary["by"]
    rows = slopes[list(dict.fromkeys([*keys, "cpi_slope", "cpi_slope_margin", "basis"]))]
    series = group_names(slopes, [name for name in keys if name != "workload"], slopes)
    return rows.assign(name=slopes.get("workload", "all"), series=series) if len(slopes) else None


def _slopes(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    if len(rows) <= 30 and rows["series"].nunique() > 6:  # too many for colours, but few enough for a row each
        rows = rows.assign(
            name=rows["series"] if rows["name"].nunique() == 1 else rows["name"] + ", " + rows["series"], series="all"
        )
    names = rows.groupby("name")["cpi_slope"].mean().sort_values().index
    [axes] = panels(figure, height=min(8, 0.9 + 0.16 * len(names)))
    entries, sizes = {}, rows["series"].value_counts()
    named = sizes.index if len(sizes) <= 6 else sizes.index[:5][sizes[:5] > 1]
    rows = rows.assign(series=rows["series"].where(rows["series"].isin(named), "other"))
    for at, (series, group) in enumerate(rows.groupby("series")):
        look: dict[str, Any] = {
            "color": style.GREY if series == "other" else style.CYCLE[at],
            "fmt": style.MARKERS[at],
            "elinewidth": 0.6,
        }
        y = names.get_indexer(group["name"]) + 0.6 * ((at + 0.5) / rows["series"].nunique() - 0.5)
        entries[series] = axes.errorbar(group["cpi_slope"], y, xerr=group["cpi_slope_margin"].fillna(0), **look)[0]
    for x in (0, 1):
        axes.axvline(x, color=style.GREY, linewidth=0.6, zorder=0)
    name_rows(axes, list(names), 60, 18 if style.is_narrow(figure) else 44)
    axes.grid(axis="y")
    axes.set_xlabel("Log-log slope of cycles CPI\n(0: cycles hold; 1: ref-cycles)")
    if len(entries) > 1:
        legend(figure, entries)


def _detector_rows(result: Result) -> pd.DataFrame | None:
    table = result.tables.get("detector")
    if table is None:
        return None
    sums = table.groupby(["metric", "basis"], as_index=False)[
        ["false_alarms", "clock_changes", "missed", "interfered"]
    ].sum()
    errors = {
        "False alarms on a clock change": ("false_alarms", "clock_changes"),
        "Missed interference": ("missed", "interfered"),
    }
    frames = [
        sums[["basis"]].assign(
            metric=sums["metric"].map(METRICS),
            error=name,
            runs=sums[out_of],
            share_pct=100 * sums[count] / sums[out_of],
        )
        for name, (count, out_of) in errors.items()
    ]
    rows = pd.concat(frames).dropna()
    return rows if len(rows) else None


def _detector(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=1.3)
    wrapped = rows.assign(error=rows["error"].str.replace(" on ", "\non "))
    sns.barplot(
        wrapped,
        x="share_pct",
        y="error",
        hue="metric",
        palette=COLOURS,
        saturation=1,
        errorbar=None,
        legend=False,
        ax=axes,
    )
    for bars in axes.containers:
        axes.bar_label(bars, fmt="%.0f%%", padding=2, fontsize=7)  # type: ignore[arg-type]
    axes.set(xlabel="Share of runs (%)", ylabel="", xlim=(0, 115))
    legend(figure, {name: key(COLOURS[name], "s", "") for name in rows["metric"].unique()})


def _multiplexing(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=0.7 + 0.4 * rows["workload"].nunique())
    colours = {"alone": style.GREY, "grouped": style.GREEN, "ungrouped": style.PURPLE}
    shown = rows.assign(error_pct=100 * rows["mean_error"])
    sns.barplot(
        shown,
        x="error_pct",
        y="workload",
        hue="events",
        palette=colours,
        saturation=1,
        errorbar=None,
        legend=False,
        ax=axes,
    )
    axes.set(xlabel="Mean error of cycles CPI (%)", ylabel="")
    legend(figure, {name: key(colours[name], "s", "") for name in rows["events"].unique()})


KINDS = {
    "cpi-vs-frequency": Kind("cpi", _frequency_rows, _frequency),
    "cpi-slopes": Kind("cpi", _slope_rows, _slopes),
    "cpi-by-workload": Kind("cpi", _by_workload_rows, _by_workload, lambda rows: rows["group"].nunique() <= 30),
    "cpi-detector": Kind("cpi", _detector_rows, _detector),
    "cpi-multiplexing": Kind("cpi", lambda result: result.tables.get("multiplexing"), _multiplexing),
}
