"""How often CPI2, a detector of interference, errs with each CPI, over all workloads. It learns what is normal at one
frequency, the baseline, so false alarms there are what noise alone gives. Shorter bars are better.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.analysis.counts.words import CPI_NAMES
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cpi.experiments.detector import overall_rates
from trimtab.studies.cpi.figures._shared import METRIC_COLOURS, percentage_bars

_FALSE_ALARMS = "False alarms on a clock change"
_MISSED = "Missed interference"
_AT_OTHER_CLOCKS = "False alarms at other frequencies"
_AT_BASELINE = "False alarms at the baseline"
_ON_THE_AXIS = {
    _AT_OTHER_CLOCKS: "False alarms at other\nfrequencies (% of samples)",
    _AT_BASELINE: "False alarms at the\nbaseline (% of samples)",
    _FALSE_ALARMS: "False alarms at other\nfrequencies (% of runs)",
    _MISSED: "Missed interference\n(% of runs)",
}


def _rows(result: Result) -> pd.DataFrame | None:
    detector = result.tables.get("detector")
    if detector is None:
        return None
    counts = ["false_alarms", "clock_changes", "missed", "interfered"]
    sums = detector.groupby(["metric", "basis"], as_index=False)[counts].sum()
    false_alarms = _error_rows(sums, _FALSE_ALARMS, errors=sums["false_alarms"], runs=sums["clock_changes"])
    if detector["clock_samples"].notna().all():
        false_alarms = _sample_rows(detector)
    missed = _error_rows(sums, _MISSED, errors=sums["missed"], runs=sums["interfered"])
    rows = pd.concat([false_alarms, missed]).dropna(subset="share_pct")
    return None if rows.empty else rows


def _sample_rows(detector: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (metric, basis), groups in detector.groupby(["metric", "basis"]):
        if rates := overall_rates(groups):
            name = CPI_NAMES[metric]
            rows.append((basis, name, _AT_OTHER_CLOCKS, groups["clock_changes"].sum(), 100 * rates.other_clocks))
            rows.append((basis, name, _AT_BASELINE, groups["baseline_runs"].sum(), 100 * rates.baseline))
    return pd.DataFrame(rows, columns=["basis", "metric", "error", "runs", "share_pct"])


def _error_rows(sums: pd.DataFrame, name: str, errors: pd.Series, runs: pd.Series) -> pd.DataFrame:
    metric = sums["metric"].map(CPI_NAMES)
    return sums[["basis"]].assign(metric=metric, error=name, runs=runs, share_pct=100 * errors / runs)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    axes = parts.panel(figure, height=0.5 + 0.4 * rows["error"].nunique())
    rows = rows.assign(error=rows["error"].map(_ON_THE_AXIS))
    percentage_bars(axes, rows, x="share_pct", y="error", by="metric", colours=METRIC_COLOURS)
    axes.set_xlabel("Errors (%)")
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(100, axes.get_xlim()[1])])
    parts.legend(figure, [(metric, parts.area_key(METRIC_COLOURS[metric])) for metric in rows["metric"].unique()])


KIND = FigureKind(_rows, _draw, order=4)
