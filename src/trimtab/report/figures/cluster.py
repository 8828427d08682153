"""Figures of a cluster trace."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.report.figures import style
from trimtab.report.figures.style import Kind, legend, lines, name_rows, panels
from trimtab.tables import Result

HOURS = "Time in the trace (h)"
MOST_COLUMNS = 500


def _metric_rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    return metrics[["series", "pi", "cv", "avg", "coverage"]].assign(time_h=metrics["start_s"] / 3600)


def _over_time(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    labels = {"pi": "max / mean - 1", "cv": "std / mean", "coverage": "Coverage (0 to 1)"}
    grid = panels(figure, 3, 1, 1.15, sharex=True)
    for axes, (name, label) in zip(grid, labels.items(), strict=True):
        entries = lines(axes, rows, "time_h", name, "series")
        axes.set(ylabel=label, ylim=(0, 1.05 if name == "coverage" else None))
    grid[-1].set_xlabel(HOURS)
    legend(figure, entries)


def _heat_rows(result: Result) -> pd.DataFrame:
    heat = result.tables["heat"]
    first, joined = heat["step"].min(), -(-heat["step"].nunique() // MOST_COLUMNS)
    hour = (first + (heat["step"] - first) // joined * joined) * result.summary["window_s"] / 3600
    return (
        heat.groupby(["series", "first_machine", hour.rename("time_h")], sort=False)["utilization"].mean().reset_index()
    )


def _heat(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    groups = rows.groupby("series")
    grid = panels(figure, len(groups), 1, 1.4, sharex=True)
    for axes, (series, group) in zip(grid, groups, strict=True):
        names = list(group["first_machine"].unique())
        cells = group.pivot(index="first_machine", columns="time_h", values="utilization").reindex(names)
        edges = [*cells.columns, result.summary["end_s"] / 3600]
        top = max(0.01, np.nan_to_num(group["utilization"].max()))
        mesh = axes.pcolormesh(
            edges, np.arange(len(names) + 1) - 0.5, cells, cmap=style.HEAT, vmin=0, vmax=top, rasterized=True
        )
        figure.colorbar(mesh, cax=axes.inset_axes((1.015, 0, 0.02, 1)))
        name_rows(axes, names, 8)
        axes.set_title(f"{series.capitalize()} load (share of capacity)")
    grid[-1].set_xlabel(HOURS)


def _requested_rows(result: Result) -> pd.DataFrame | None:
    machines = result.tables["resources"]
    used = next((name for name in ("attributed", "measured") if name in machines), None)
    rows = machines[["resource", "requested", used]].dropna() if used and "requested" in machines else []
    return rows if len(rows) else None


def _requested(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure)
    used = rows.columns[-1]
    sns.scatterplot(rows, x="requested", y=used, s=12, linewidth=0, color=style.COLOURS[used], alpha=0.7, ax=axes)
    line = axes.axline((0, 0), slope=1, color=style.GREY, linestyle=":")
    axes.set(
        xlabel="Requested (share of capacity)",
        ylabel=f"Used, {used} (share of capacity)",
        xlim=(0, None),
        ylim=(0, None),
    )
    legend(figure, {"a machine": style.key(style.COLOURS[used], "o", ""), "used = requested": line})


def _anomaly_rows(result: Result) -> pd.DataFrame | None:
    found = result.tables["anomalies"]
    load = "machine_measured" if found["machine_measured"].notna().any() else "machine_attributed"
    rows = found[["time_s", "application", "container", load]].assign(excess=found["cpi"] / found["threshold"]).dropna()
    return rows if len(rows) else None


def _anomalies(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=2.0)
    load = rows.columns[3]
    sns.scatterplot(
        rows, x=load, y="excess", s=10, linewidth=0, color=style.PURPLE, rasterized=len(rows) > 2000, ax=axes
    )
    axes.set(
        xlabel=f"Machine load, {load.removeprefix('machine_')} (share of capacity)",
        ylabel="CPI / its threshold",
        xlim=(0, None),
    )


KINDS = {
    "cluster-imbalance": Kind("cluster", _metric_rows, _over_time),
    "cluster-heat-map": Kind("cluster", _heat_rows, _heat),
    "requested-vs-used": Kind("cluster", _requested_rows, _requested),
    "cpi-anomalies": Kind("cluster", _anomaly_rows, _anomalies),
}
