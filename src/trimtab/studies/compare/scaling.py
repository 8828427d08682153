"""Speed-up and POP's efficiencies against the number of ranks. docs/scaling.md defines them.

Means are geometric, so that the efficiencies of a size multiply as those of one run do.
"""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate, as_columns, banerjee_ratio, geometric_mean, ratio_to_itself

EFFICIENCIES = {
    "global_efficiency": "global efficiency",
    "parallel_efficiency": "parallel efficiency",
    "load_balance": "load balance",
    "communication_efficiency": "communication efficiency",
    "serialisation_efficiency": "serialisation efficiency",
    "transfer_efficiency": "transfer efficiency",
    "computation_scaling": "computation scaling",
}
FROM_A_REPLAY = ["serialisation_efficiency", "transfer_efficiency"]
"""The two parts of communication efficiency. They are a model's."""
_OF_ONE_RUN = [name for name in EFFICIENCIES if name not in ("global_efficiency", "computation_scaling")]


@dataclass(frozen=True)
class ScalingLimit:
    """The efficiency that falls most."""

    efficiency: str
    left: Estimate  # the share of its value at the smallest size that is left at the largest
    rivals: list[str]  # efficiencies that are not shown to fall less


def scaling_table(runs: pd.DataFrame, is_weak: bool) -> pd.DataFrame:
    base, *larger = _by_size(runs, is_weak)
    one = ratio_to_itself(len(base))
    own = {"speedup": one, "computation_scaling": one, "global_efficiency": _mean_share(base, "parallel_efficiency")}
    return pd.DataFrame([_size_row(base, own), *(_size_row(size, _against(size, base)) for size in larger)])


def _by_size(runs: pd.DataFrame, is_weak: bool) -> list[pd.DataFrame]:
    """Split the runs by size, the smallest first. Work and cost are of all ranks, for the smallest's problem."""
    problems = runs["ranks"] / runs["ranks"].min() if is_weak else 1
    cost_ms = runs["run_ms"] * runs["ranks"] / problems
    runs = runs.assign(cost_ms=cost_ms, work_ms=cost_ms * runs["parallel_efficiency"])
    return [size for _, size in runs.groupby("ranks")]


def _against(size: pd.DataFrame, base: pd.DataFrame) -> dict[str, Estimate]:
    ideal_speedup = size["ranks"].iloc[0] / base["ranks"].iloc[0]
    return {
        "speedup": banerjee_ratio(base["cost_ms"], size["cost_ms"]).times(ideal_speedup),
        "computation_scaling": banerjee_ratio(base["work_ms"], size["work_ms"]),
        "global_efficiency": banerjee_ratio(base["work_ms"], size["cost_ms"]),
    }


def _mean_share(size: pd.DataFrame, name: str) -> Estimate:
    return geometric_mean(size[name]).at_most(1)


def _size_row(size: pd.DataFrame, relative: dict[str, Estimate]) -> dict[str, float]:
    found = {name: _mean_share(size, name) for name in _OF_ONE_RUN} | relative
    found["run_ms"] = geometric_mean(size["run_ms"])
    in_order = {name: found[name] for name in ["run_ms", "speedup", *EFFICIENCIES]}
    return {"ranks": size["ranks"].iloc[0], "repeats": len(size), **as_columns(in_order)}


def scaling_limit(runs: pd.DataFrame, is_weak: bool) -> ScalingLimit:
    """Return the factor of global efficiency that falls most from the smallest size to the largest."""
    base, *_, largest = [size.assign(computation_scaling=1 / size["work_ms"]) for size in _by_size(runs, is_weak)]
    has_replays = all(size[FROM_A_REPLAY].notna().all(axis=None) for size in (base, largest))
    communication = FROM_A_REPLAY if has_replays else ["communication_efficiency"]
    factors = ["load_balance", *communication, "computation_scaling"]
    left = {name: banerjee_ratio(largest[name], base[name]) for name in factors}
    worst, *others = sorted(factors, key=lambda name: left[name].value)

    def is_rival(name: str) -> bool:
        # Two efficiencies of one run are not independent, so their ratio is taken run by run.
        return not banerjee_ratio(largest[worst] / largest[name], base[worst] / base[name]).high < 1

    return ScalingLimit(worst, left[worst], [name for name in others if is_rival(name)])
