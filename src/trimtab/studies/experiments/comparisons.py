"""Which value of a setting is best, at equal values of the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate, as_columns, stand_out, with_ends
from trimtab.analysis.stats.margins import FALSE_ALARM_RATE
from trimtab.analysis.stats.means import Mean, difference, ratio, repeats_to_tell
from trimtab.studies.experiments.design import Design

OVERALL = "overall"
_ESTIMATES = with_ends(["best_value", "difference", "ratio"])
_COLUMNS = {
    **dict.fromkeys(["compared", "kind", "at", "best", "next_best"], "str"),
    **dict.fromkeys([*_ESTIMATES, "p_value"], "float"),
    "is_shown": "bool",
    "tasks": "int",
    "others": "int",
    "beaten": "int",
    "repeats_needed": "float",
}


class _Contest(NamedTuple):
    kind: str
    settings: list[str]
    best: int
    leads: dict[int, Estimate]
    """The best's mean minus that of each other variant, the next best first."""

    @property
    def p_value(self) -> float:
        """The best must beat every other. That is so strict that having picked it needs no further allowance."""
        p_values = [lead.p_value for lead in self.leads.values()]
        return math.nan if any(map(math.isnan, p_values)) else max(p_values)


def _questions(design: Design) -> list[tuple[str, list[str]]]:
    """Return the sets of settings to compare. A number may be the problem's size, so none is part of `overall`."""
    questions: list[tuple[str, list[str]]] = [
        (axis["kind"], axis["names"]) for axis in design.axes if not axis["sizes"]
    ]
    of_one_problem = [axis for axis in design.axes if axis["kind"] in ("choice", "strong")]
    if len(of_one_problem) > 1 or any(axis["sizes"] for axis in of_one_problem):
        questions.append((OVERALL, [name for axis in of_one_problem for name in axis["names"]]))
    return questions


def comparisons(design: Design, means: Sequence[Mean], maximise: bool) -> pd.DataFrame:
    measured = [variant for variant, mean in enumerate(means) if mean.runs]
    contests = []
    for kind, settings in _questions(design):
        for members in design.alike_but_for(settings, measured):
            best, *others = sorted(members, key=lambda variant: means[variant].value, reverse=maximise)
            leads = {other: difference(means[best], means[other]) for other in others}
            contests.append(_Contest(kind, settings, best, leads))
    p_values = pd.Series([contest.p_value for contest in contests], dtype=float)
    are_shown = stand_out(p_values)
    # The level at which Holm's rule stopped.
    level = FALSE_ALARM_RATE / max(1, (p_values.notna() & ~are_shown).sum())
    rows = [_row(design, means, *pair, level) for pair in zip(contests, are_shown, strict=True)]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _row(design: Design, means: Sequence[Mean], contest: _Contest, is_shown: bool, level: float) -> dict[str, object]:
    best = means[contest.best]
    second, lead = next(iter(contest.leads.items()))
    rivals = [] if is_shown else [other for other, found in contest.leads.items() if not found.p_value < level]
    needed = [repeats_to_tell(best, means[rival], level) for rival in rivals]
    # To name only some as beaten is to pick from all the pairs.
    level_of_a_pair = level / math.comb(len(contest.leads) + 1, 2)
    return {
        "compared": " and ".join(contest.settings),
        "kind": contest.kind,
        "at": design.name(contest.best, design.others(contest.settings)),
        "best": design.name(contest.best, contest.settings),
        "next_best": design.name(second, contest.settings),
        **as_columns({"best_value": best.estimate, "difference": lead, "ratio": ratio(best, means[second])}),
        "p_value": contest.p_value,
        "is_shown": is_shown,
        "tasks": design.tasks(contest.best),
        "others": len(contest.leads),
        "beaten": sum(is_shown or found.p_value < level_of_a_pair for found in contest.leads.values()),
        "repeats_needed": math.nan if math.isnan(contest.p_value) else max(needed, default=math.nan),
    }
