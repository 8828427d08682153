"""What a balancer loses by its view of frequency."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.studies.frequency.advice import is_fixed_by_repeating, losses_in, worst_losses
from trimtab.studies.frequency.run import CAUSAL, KNOWN_LOADS
from trimtab.studies.frequency.stored import FrequencySummary, summary_of
from trimtab.studies.frequency.views import BOTH_TERMS, TIME_X_SPEED, WALL_TIME

_ANSWERS = {
    WALL_TIME: "the processors' clock speeds hardly matter to a balancer, so give it the measured times alone",
    TIME_X_SPEED: "the processors' clock speeds matter, so have the balancer scale its loads by them",
    BOTH_TERMS: (
        "it pays to tell the balancer both the processors' clock speeds and how much of each load they do not affect"
    ),
}


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    totals = result.tables["totals"]
    known = losses_in(KNOWN_LOADS, totals)
    table = columns(
        totals,
        mode="Mode",
        view="View",
        total_time=f"Total ({summary['unit']})",
        lost_pct="Lost (%)",
        migrations="Migrations",
        basis="Basis",
    )
    has_load = totals["total_time"].any()
    numbers = {
        "wall-time-lost-pct": f"{known.wall_time_pct:.1f} (model)",
        "time-x-speed-lost-pct": f"{known.time_x_speed_pct:.1f} (model)",
    }
    return Findings(
        "Frequency-aware replay (a model)",
        _sentences(totals, result.tables["sweep"], summary) if has_load else ["The trace holds no load."],
        {"The configured frequencies": table},
        _method(summary),
        ["No run was measured at these frequencies."],
        numbers,
    )


def _sentences(totals: pd.DataFrame, sweep: pd.DataFrame, summary: FrequencySummary) -> list[str]:
    known = losses_in(KNOWN_LOADS, totals)
    causal = losses_in(CAUSAL, totals)
    worst = worst_losses(sweep)
    stalls = (
        f"a stall share of {summary['stall_share']:.2f} ({summary['share_basis']}): "
        "the part of a load, such as waiting for memory, that a faster clock does not shorten."
    )
    in_the_figure = (
        "Over all the stall shares and ranges of speed in the figure, "
        f"ignoring the clock costs up to {worst.wall_time_pct:.1f}%, "
        f"and scaling by it up to {worst.time_x_speed_pct:.1f}%."
    )
    if not summary["speeds_differ"]:
        return [
            "In this model all processors run at one frequency, so there is nothing to compare; give some of them "
            f"another. The model has {stalls}",
            in_the_figure,
        ]
    return [
        f"In this model {_answer(totals)}. That is not measured, and rests on {stalls} "
        "Run once, with the loads known, a balancer that ignores clock speeds makes the run "
        f"{_change(known.wall_time_pct)} than one that knows speeds and stalls. "
        f"One that scales all loads by clock speed, as Charm++ does, makes it {_change(known.time_x_speed_pct)}.",
        "Run again and again on past loads, a balancer can correct its errors. Then ignoring the clock makes the run "
        f"{_change(causal.wall_time_pct)}, and scaling by it {_change(causal.time_x_speed_pct)}.",
        in_the_figure,
    ]


def _answer(totals: pd.DataFrame) -> str:
    if is_fixed_by_repeating(totals):
        return "the processors' clock speeds matter to one balancing, but hardly if it is repeated, so balance often"
    return _ANSWERS[losses_in(KNOWN_LOADS, totals).simplest_good_view]


def _change(lost_pct: float) -> str:
    direction = "shorter" if round(lost_pct, 1) < 0 else "longer"
    return f"{abs(lost_pct):.1f}% {direction}"


def _method(summary: FrequencySummary) -> list[str]:
    return [
        f"The trace's loads are taken to hold at {summary['reference_ghz']:g} GHz. On a processor (PE) at s times "
        "that frequency, an object takes load x ((1 - stall share) / s + stall share).",
        "A view is what the balancer, trim, is told. Wall time takes all processors as equal. Time x speed, as in "
        "Charm++, takes the whole load to scale with the clock. Both terms is the formula above, by which all three "
        "are scored.",
        "With known loads, each phase (time step) is balanced with its own loads. In the causal mode, each placement "
        "is decided on the phase before. The figure balances up to four phases with known loads.",
    ]


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [f"Model, not a measurement; stall shares {result.summary['share_basis']}"]


def settings(result: Result, table: str) -> list[str]:
    return ["mode", "view", "spread", "stall_share"]
