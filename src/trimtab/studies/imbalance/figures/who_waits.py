"""What holds up the run, who waits for whom and in which call, and what a model predicts for a fix. A bar of several
ranks is their mean, and the words over a bar give its longest wait. Slanted lines mark a wait that is a guess
from the times alone.
"""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trimtab.analysis.imbalance_summary import Causes, Limit, causes_of
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.report.words import duration, shortened
from trimtab.studies.imbalance.causes.headline import has_range
from trimtab.studies.imbalance.figures._answer import predictions, title
from trimtab.studies.imbalance.figures._lanes import STATES, kind_labels, time_unit, whiskers
from trimtab.studies.imbalance.figures._waiting_groups import group_rows
from trimtab.support import palette

_RECORDED = "recorded_run"
_PREDICTED = "predicted_run"
_TEXTS = ["bar", "part", "name", "call"]
_COLUMNS = ["bar", "ranks", "part", "name", "call", "ms", "low_ms", "high_ms"]
_PARTS = {
    "late": ("late start", palette.RED),
    "work": STATES["work"],
    "cause": ("excess work", palette.RED),
    "idle": ("idle", palette.RED),
    "wait_for_cause": ("wait for the cause", palette.ORANGE),
    "wait": ("wait", palette.YELLOW),
    "inferred_wait": ("guessed wait", palette.BROWN),
    **{state: STATES[state] for state in ("unmatched", "transfer", "recorder", "start_and_end")},
}
_RUNS: dict[str, dict[str, Any]] = {
    _RECORDED: {"facecolor": style.INK},
    _PREDICTED: {"facecolor": "white", "edgecolor": style.INK, "linewidth": style.THIN_LINE_PT},
}
# Shares of the run.
_VISIBLE = 0.005
_NO_GAIN = 0.001
# In rows.
_BAR = 0.36
_GAP = 0.4
_ROW_INCHES = 0.32


def _rows(result: Result) -> pd.DataFrame | None:
    causes = causes_of(result)
    if causes is None:
        return None
    run_ms = result.summary["run_ms"]
    rows = list(group_rows(result, causes))
    if predicted := predictions(causes, run_ms):
        rows.append({"bar": "The run", "part": _RECORDED, "ms": run_ms})
        rows += [{"bar": one.fix, "part": _PREDICTED, **one._asdict()} for one in predicted]
    table = pd.DataFrame(rows).reindex(columns=_COLUMNS)
    table[_TEXTS] = table[_TEXTS].astype("str").fillna("")
    return table.astype({"ranks": "Int64", "low_ms": float, "high_ms": float})


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    causes = causes_of(result)
    assert causes
    run_ms = result.summary["run_ms"]
    unit, unit_ms = time_unit(run_ms)
    bars = rows.groupby([rows["part"].isin(_RUNS), "bar"], sort=False)
    axes = parts.panel(figure, height=0.55 + _ROW_INCHES * len(bars))
    length = parts.letters(figure, 42, 100)
    places = []
    for at, ((is_run, _), bar) in enumerate(bars):
        places.append(at + _GAP * bool(is_run))
        for row, end in zip(bar.to_dict("records"), bar["ms"].cumsum(), strict=True):
            left = (end - row["ms"]) / unit_ms
            axes.barh(places[-1], row["ms"] / unit_ms, _BAR, left, **_look(row["part"]))
            if has_range(row["low_ms"], row["high_ms"], run_ms):
                whiskers(axes, places[-1], row["low_ms"] / unit_ms, row["high_ms"] / unit_ms)
        words = _on_run(bar.iloc[0], run_ms) if is_run else _on_ranks(bar, causes, run_ms, length)
        _write_over(axes, places[-1], words)
    names = [str(name) for (_, name), _ in bars]
    parts.name_rows(axes, names, length=parts.letters(figure, 16, 26))
    axes.set_yticks(places, [label.get_text() for label in axes.get_yticklabels()])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    longest_ms = max(run_ms, rows[["ms", "high_ms"]].max().max())
    axes.set(xlabel=f"Time ({unit})", xlim=(0, 1.01 * longest_ms / unit_ms), ylim=(places[-1] + 0.5, -0.75))
    figure.suptitle(title(causes))
    if keys := _keys(rows, run_ms):
        parts.legend(figure, keys)


def _look(part: str) -> dict[str, Any]:
    if part == "inferred_wait":
        return {"facecolor": "white", "edgecolor": _PARTS[part][1], "hatch": "/////", "linewidth": 0}
    return _RUNS.get(part) or {"facecolor": _PARTS[part][1]}


def _keys(rows: pd.DataFrame, run_ms: float) -> list[tuple[str, Artist]]:
    seen = set(rows["part"][rows["ms"] > _VISIBLE * run_ms])
    labels = {part: label for part, (label, _) in _PARTS.items()} | {_PREDICTED: "predicted"}
    if has_range(0, (rows["high_ms"] - rows["low_ms"]).max(), run_ms):
        labels[_PREDICTED] = "predicted, with range"
    if "wait_for_cause" in seen:
        labels["wait"] = "other wait"
    return [(label, Patch(**_look(part))) for part, label in labels.items() if part in seen]


def _write_over(axes: Axes, place: float, words: str) -> None:
    note = axes.annotate(
        words,
        (0, place - _BAR / 2),
        (0, 1),
        xycoords=axes.get_yaxis_transform(),
        textcoords="offset points",
        va="bottom",
        fontsize=style.small_text_pt(),
    )
    note.set_in_layout(False)


def _on_ranks(bar: pd.DataFrame, causes: Causes, run_ms: float, length: int) -> str:
    by_part = bar.set_index("part")
    visible = by_part["ms"][by_part["ms"] > _VISIBLE * run_ms]
    if "idle" in visible:
        return f"idles {duration(visible['idle'])} while another works"
    if "late" in visible:
        return f"not running for {duration(visible['late'])}"
    cause = causes["cause"]
    if "cause" in visible and cause and (cause["rank"] or len(causes["slow_ranks"]) > 1):
        excess = duration(visible["cause"])
        words = f"{excess} longer in "
        kind = by_part["name"]["cause"]
        return words + kind_labels([kind], length - len(words))[kind] if kind else f"busy {excess} longer"
    waits = bar[bar["call"] != ""]
    if waits.empty:
        return ""
    wait = waits.iloc[0]
    words = "may wait" if wait["part"] == "inferred_wait" else "waits" if wait["ranks"] == 1 else "wait"
    if wait["name"]:
        words += f" for {shortened(wait['name'], length // 3 + 1)}"
    return f"{words} in {shortened(wait['call'], length - len(f'{words} in '))}"


def _on_run(run: pd.Series, run_ms: float) -> str:
    words = duration(run["ms"])
    if run["part"] == _RECORDED:
        return words
    gain, least, most = (
        run_ms - run[end] if abs(run_ms - run[end]) > _NO_GAIN * run_ms else 0 for end in ("ms", "high_ms", "low_ms")
    )
    if has_range(run["low_ms"], run["high_ms"], run_ms):
        return f"{words}: gains {duration(gain)} ({duration(least)} to {duration(most)})".replace("-", "\N{MINUS SIGN}")
    return f"{words}: {'loses' if gain < 0 else 'gains'} {duration(abs(gain))}"


def _shown(rows: pd.DataFrame) -> list[str]:
    return ["work_ms", "predicted_ms"] if _PREDICTED in set(rows.get("part", ())) else ["work_ms"]


def _shows_the_answer(rows: pd.DataFrame, result: Result) -> bool:
    """A GPU's wait for its host is work of the rank, so these bars would hide it."""
    return bool(result.summary["limit"] != Limit.HOST)


KIND = FigureKind(_rows, _draw, order=0, shown=_shown, name_column="name", in_report=_shows_the_answer)
