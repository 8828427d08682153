"""What limits scaling, in words."""

from typing import NamedTuple

import pandas as pd

from trimtab.analysis.scaling.factors import EFFICIENCIES, FROM_A_REPLAY, NOTABLE_FALL, Fall, ScalingLimit
from trimtab.analysis.stats.words import TOO_WIDE, is_too_wide
from trimtab.report.words import listing

PARALLEL_EFFICIENCY = (
    "Parallel efficiency = load balance x communication efficiency. "
    "Communication efficiency = serialisation efficiency x transfer efficiency. Those two come from a replay with "
    "an ideal network, which is a model. The names are those of POP, the Performance Optimisation and "
    "Productivity project."
)


class _Factor(NamedTuple):
    meaning: str
    remedy: str


_FACTORS = {
    "load_balance": _Factor("how evenly the work is spread", "share the work out more evenly"),
    "communication_efficiency": _Factor("how little even the busiest has to wait", "communicate and wait less"),
    "serialisation_efficiency": _Factor("how little ranks wait for each other in turn", "break up those chains"),
    "transfer_efficiency": _Factor("how little time goes on moving data", "send less, or overlap it with work"),
    "computation_scaling": _Factor("how little the total work grows", "look for work that is repeated or slowed"),
    "thread_efficiency": _Factor("how little a rank's threads idle", "give the threads more of the work, and evenly"),
    "instruction_scaling": _Factor("how little the number of instructions grows", "look for work that ranks repeat"),
    "ipc_scaling": _Factor("how well the instructions per cycle hold up", "look for contention for memory and caches"),
    "frequency_scaling": _Factor(
        "how well the cycles per second of work hold up", "look for a lower clock or for time off the CPU"
    ),
}


def _change(fall: Fall, base: pd.Series, largest: pd.Series) -> str:
    return f"from {base[fall.efficiency]:.2f} to {largest[fall.efficiency]:.2f}"


def each_change(falls: list[Fall], base: pd.Series, largest: pd.Series) -> str:
    return "; ".join(f"{_efficiency_in_words(fall.efficiency)}, {_change(fall, base, largest)}" for fall in falls)


def limit_sentence(found: ScalingLimit, base: pd.Series, largest: pd.Series, span: str) -> str:
    first, *others = found.falls
    change = _change(first, base, largest)
    left = first.left
    words = _efficiency_in_words(first.efficiency)
    if not left.has_interval:
        if left.value > 1 - NOTABLE_FALL:
            return (
                f"In these runs nothing costs {NOTABLE_FALL:.0%} or more of the efficiency {span}; "
                "repeat them to be sure."
            )
        return (
            f"In these runs {words} falls most {span}; repeat them before you act on that. "
            f"It goes {change}, where 1 is ideal, but without repeats that may be noise."
        )
    if not first.is_sure:
        interval = TOO_WIDE if is_too_wide(left) else f"95% interval {left.low - 1:+.1%} to {left.high - 1:+.1%}"
        return (
            f"The runs do not show what limits scaling {span}; add repeats or larger runs to find out. "
            f"What does worst is {words}, which changes by "
            f"{left.value - 1:+.1%} ({interval})."
        )
    subject = words[0].upper() + words[1:]
    remedy = _FACTORS[first.efficiency].remedy
    sure = [fall for fall in others if fall.is_sure]
    sentence = (
        f"{subject} {'is one limit to' if found.rivals else 'limits'} scaling {span}, so {remedy}. "
        f"It goes {change}, where 1 is ideal: a fall of {1 - left.value:.1%} "
        f"(95% interval {1 - left.high:.1%} to {1 - left.low:.1%})."
    )
    if sure:
        sentence += f" What surely falls too: {each_change(sure, base, largest)}."
    if not found.rivals:
        return sentence
    named = {fall.efficiency for fall in sure}
    rivals = [EFFICIENCIES[rival] if rival in named else _efficiency_in_words(rival) for rival in found.rivals]
    return f"{sentence} The runs do not show that {EFFICIENCIES[first.efficiency]} falls more than {listing(rivals)}."


def _efficiency_in_words(name: str) -> str:
    mark = ", by a model" if name in FROM_A_REPLAY else ""
    return f"{EFFICIENCIES[name]} ({_FACTORS[name].meaning}{mark})"
