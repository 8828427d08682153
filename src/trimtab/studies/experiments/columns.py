"""The names of the columns that the analysis writes beside the user's. The Snakefile reads this, so it is light."""

from collections.abc import Collection

TIME = "elapsed_s"
NAME = "variant_name"
ORDER = "run_order"
"""Not `variant` and `order`, which a scan may well have."""
OF_A_RECORDING = ("load_balance", "parallel_efficiency", "communication_efficiency", "thread_efficiency")
OF_A_REPLAY = ("serialisation_efficiency", "transfer_efficiency")
OF_A_CAUSE = ("limited_by", "cause_rank", "cause_node", "gain_ms")
_IF_RECORDED = (
    *OF_A_RECORDING,
    *OF_A_REPLAY,
    *OF_A_CAUSE,
    *("run_ms", "recorded_ranks", "recorded_threads", "recorded_runs", "agreeing_runs"),
)
_OF_A_CURVE = (
    *("curve_name", "scaled_over", "scaled_size", "scaled_by", "weak_scaling"),
    *("speedup", "ideal_speedup", "efficiency", "objective_ratio"),
)
_OF_A_RECORDED_CURVE = ("global_efficiency", "computation_scaling")


def own_columns(is_recorded: bool, with_curves: bool) -> set[str]:
    """Return the names that are taken. A table of curves has the parameters and no metric."""
    names = {NAME, ORDER, *(_IF_RECORDED if is_recorded else ())}
    if with_curves:
        names |= {*_OF_A_CURVE, *(_OF_A_RECORDED_CURVE if is_recorded else ())}
    return names


def is_an_end(name: str, measures: Collection[str]) -> bool:
    """Tell whether an end of the interval of one of these has this name."""
    stem, _, end = name.rpartition("_")
    return end in ("low", "high") and stem in measures
