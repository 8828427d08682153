"""Speed-up and POP's efficiencies against the number of ranks. docs/metrics.md defines them.

Means are geometric, so that the efficiencies of a size multiply as those of one run do.

A factor surely falls if its interval shows a fall of NOTABLE_FALL or more from the smallest size to the largest.
It is called the limit only if the intervals also show that it falls more than each of the others.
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
    "thread_efficiency": "thread efficiency",
    "computation_scaling": "computation scaling",
    "instruction_scaling": "instruction scaling",
    "ipc_scaling": "IPC scaling",
    "frequency_scaling": "frequency scaling",
}
FROM_A_REPLAY = ["serialisation_efficiency", "transfer_efficiency"]
"""The two parts of communication efficiency. They are a model's."""
FROM_COUNTERS = ["instruction_scaling", "ipc_scaling", "frequency_scaling"]
"""The three parts of computation scaling."""
WORK_COUNTS = ["work_ms", "instructions", "cycles"]
NOTABLE_FALL = 0.01
SAME_WORK = 0.01
"""The counted work must follow the total work this closely, or the three parts would not multiply to their whole."""
_OF_ONE_RUN = ["parallel_efficiency", "load_balance", "communication_efficiency", *FROM_A_REPLAY, "thread_efficiency"]
_FACTORS = {
    "load_balance": [],
    "communication_efficiency": FROM_A_REPLAY,
    "thread_efficiency": [],
    "computation_scaling": FROM_COUNTERS,
}
"""Their product is global efficiency. Each has the parts that it can be split into."""


@dataclass(frozen=True)
class Fall:
    efficiency: str
    left: Estimate  # the share of its value at the smallest size that is left at the largest

    @property
    def is_sure(self) -> bool:
        return self.left.high <= 1 - NOTABLE_FALL


@dataclass(frozen=True)
class ScalingLimit:
    """How the factors of global efficiency change from the smallest size to the largest."""

    falls: list[Fall]  # those that surely fall, and then the others; within each, the largest fall first
    rivals: list[str]  # efficiencies that are not shown to fall less than the first


def by_variant(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split a table of runs or of sizes. A comparison with one variant has no such column, and calls it ""."""
    if "variant" not in table:
        return {"": table}
    return {str(variant): own for variant, own in table.groupby("variant", sort=False)}


def scaling_table(runs: pd.DataFrame, is_weak: bool) -> pd.DataFrame:
    rows = []
    for variant, own in by_variant(runs).items():
        sizes = _by_size(own, is_weak)
        rows += [({"variant": variant} if variant else {}) | _size_row(size, sizes[0]) for size in sizes]
    return pd.DataFrame(rows)


def has_usable_counts(runs: pd.DataFrame) -> bool:
    """Tell whether every run has counts, and of all the work that its parallel efficiency stands for."""
    if "cycles" not in runs or runs[WORK_COUNTS].isna().any(axis=None):
        return False
    threads = runs["work_ms"] / (runs["run_ms"] * runs["ranks"] * runs["parallel_efficiency"])
    return bool(threads.max() <= (1 + SAME_WORK) * threads.min())


def _by_size(runs: pd.DataFrame, is_weak: bool) -> list[pd.DataFrame]:
    """Split the runs by size, the smallest first. A column for a scaling is in proportion to it, with no base yet."""
    problems = runs["ranks"] / runs["ranks"].min() if is_weak else 1
    speed = problems / runs["run_ms"]
    columns = {
        "speedup": speed,
        "speed_of_a_rank": speed / runs["ranks"],
        "computation_scaling": speed / runs["ranks"] / runs["parallel_efficiency"],
    }
    if has_usable_counts(runs):
        columns["instruction_scaling"] = problems / runs["instructions"]
        columns["ipc_scaling"] = runs["instructions"] / runs["cycles"]
        columns["frequency_scaling"] = runs["cycles"] / runs["work_ms"]
    return [size for _, size in runs.assign(**columns).groupby("ranks")]


def _size_row(size: pd.DataFrame, base: pd.DataFrame) -> dict[str, object]:
    found = {name: geometric_mean(size[name]).at_most(1) for name in _OF_ONE_RUN if name in size}
    found["run_ms"] = geometric_mean(size["run_ms"])
    for name in size.columns.intersection(["speedup", "computation_scaling", *FROM_COUNTERS]):
        found[name] = ratio_to_itself(len(base)) if size is base else banerjee_ratio(size[name], base[name])
    found["global_efficiency"] = (
        found["parallel_efficiency"]
        if size is base
        else banerjee_ratio(size["speed_of_a_rank"], base["computation_scaling"])
    )
    in_order = {name: found[name] for name in ["run_ms", "speedup", *EFFICIENCIES] if name in found}
    return {"ranks": size["ranks"].iloc[0], "repeats": len(size), **as_columns(in_order)}


def may_be_weak_scaling(found: ScalingLimit, base: pd.Series, largest: pd.Series) -> bool:
    """Tell whether the limit is a growth of work that is nearer to that of the size than to none, on a log scale."""
    first = found.falls[0]
    is_work = first.efficiency in ("computation_scaling", "instruction_scaling")
    return bool(is_work and first.left.value**2 < base["ranks"] / largest["ranks"])


def scaling_limit(runs: pd.DataFrame, is_weak: bool) -> ScalingLimit:
    """Return how each factor changes, for the runs of one variant."""
    base, *_, largest = _by_size(runs, is_weak)

    def is_known(name: str) -> bool:
        return name in base and bool(base[name].notna().all() and largest[name].notna().all())

    def fall(name: str) -> Fall:
        return Fall(name, banerjee_ratio(largest[name], base[name]))

    falls = []
    for whole in filter(is_known, _FACTORS):
        parts = [fall(part) for part in _FACTORS[whole] if is_known(part)]
        # A whole may surely fall where the runs cannot tell which of its parts does.
        is_split = parts and (any(part.is_sure for part in parts) or not fall(whole).is_sure)
        falls += parts if is_split else [fall(whole)]
    falls.sort(key=lambda found: (not found.is_sure, found.left.value))
    worst, *others = (found.efficiency for found in falls)

    def is_rival(name: str) -> bool:
        # Two efficiencies of one run are not independent, so their ratio is taken run by run.
        return not banerjee_ratio(largest[worst] / largest[name], base[worst] / base[name]).high < 1

    return ScalingLimit(falls, [name for name in others if is_rival(name)])
