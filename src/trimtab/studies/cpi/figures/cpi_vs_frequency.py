"""Both CPIs against frequency, on log axes. A flat line is a CPI that the clock does not move. Of many groups, a
pick is shown, from the flattest cycles CPI to the steepest.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.names import natural_key
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import COLOURS, CYCLES, key, legend, log_axis, panels
from trimtab.studies.cpi.figures._shared import _long, basis_mark
from trimtab.studies.cpi.runs import is_disturbed, numbers, usable
from trimtab.studies.cpi.slopes import log_slope

MOST_PANELS = 12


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
            axes.plot(missed["ghz"], missed["value"], "x", color=palette.BLACK, markeredgewidth=0.7)
            entries[label] = key(colour, marker, "", markerfacecolor=face)
            entries |= {"missed its frequency": key(palette.BLACK, "x", "")} if len(missed) else {}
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


KIND = FigureKind(_frequency_rows, _frequency, order=1, mark=basis_mark)
