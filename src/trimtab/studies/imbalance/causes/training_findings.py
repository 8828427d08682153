"""Where the time of GPUs and of training steps goes, in words."""

import pandas as pd

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS, Cause, Limit
from trimtab.model.result import Result
from trimtab.report.section import columns
from trimtab.report.words import duration, listing

_STEP_PARTS = {
    "compute_ms": "compute",
    "data_loading_ms": "data loading",
    "communication_ms": "communication that no work overlaps",
    "idle_ms": "idle",
}
_GPU_PARTS = {
    "compute_ms": "compute",
    "copy_ms": "copying memory",
    "communication_ms": "communication that no work hides",
    "host_wait_ms": "waiting for the host",
    "other_idle_ms": "idle for other reasons",
}
_LEAST_SHARE = 0.005


def _share(gpus: pd.DataFrame, *parts: str) -> float:
    return float(gpus[list(parts)].to_numpy().sum() / gpus["run_ms"].sum())


def on_waiting_for_the_host(gpus: pd.DataFrame) -> list[str]:
    who = "The GPU waits for its host" if len(gpus) == 1 else "The GPUs wait for their hosts"
    answer = f"{who} for {_share(gpus, 'host_wait_ms'):.0%} of the run"
    if _share(gpus, "data_loading_ms") > _share(gpus, "host_wait_ms") / 2:
        return [f"{answer}, mostly while data is loaded, so load it ahead of time or with more workers."]
    return [f"{answer}, so look at the host's code first: launch fewer and larger kernels, and synchronise less often."]


def on_one_rank(result: Result) -> list[str]:
    gpus = result.tables["gpus"]
    who = "The GPU" if len(gpus) == 1 else "A GPU"
    exposed = _share(gpus, "communication_ms")
    works = f"{_share(gpus, 'compute_ms', 'copy_ms'):.0%} of the run"
    if result.summary["limit"] == Limit.HOST:
        answer = on_waiting_for_the_host(gpus)
    elif result.summary["limit"] == Limit.NONE:
        most = "kernels" if _share(gpus, "compute_ms") >= _share(gpus, "copy_ms") else "copies"
        answer = [f"{who} works for {works}, so look for gains in its {most}."]
    elif exposed > _share(gpus, "other_idle_ms"):
        answer = [
            f"{who} spends {exposed:.0%} of the run in communication that no work hides. One rank's trace cannot tell "
            "whether that is the network or waiting for another rank, so give a folder with every rank's trace."
        ]
    else:
        answer = [f"{who} works for only {works}, and the trace cannot tell why it idles for the rest."]
    if len(gpus) == 1:
        answer.append("Its streams are no peers, so nothing is lost to imbalance between them.")
    elif result.summary["lost_ms"] > OCCASIONAL_DELAYS * result.summary["run_ms"]:
        busiest = gpus.loc[(gpus["compute_ms"] + gpus["copy_ms"]).idxmax(), "gpu"]
        answer.append(f"GPU {busiest} works {duration(result.summary['lost_ms'])} longer than the mean of {len(gpus)}.")
    if result.summary["limit"] == Limit.HOST and exposed > OCCASIONAL_DELAYS:
        answer.append("This is one rank's trace, so it cannot tell whether another rank holds up the run too.")
    return [" ".join(answer), *on_gpu_time(gpus)]


def on_gpu_time(gpus: pd.DataFrame | None) -> list[str]:
    if gpus is None:
        return []
    shares = {words: _share(gpus, part) for part, words in _GPU_PARTS.items()}
    parts = [f"{share:.0%} {words}" for words, share in shares.items() if share >= _LEAST_SHARE]
    who = "The GPU's" if len(gpus) == 1 else "A mean GPU's"
    sentence = f"{who} {duration(gpus['run_ms'].mean())} are {listing(parts, len(_GPU_PARTS))}."
    if (communication := _share(gpus, "communication_ms", "hidden_communication_ms")) >= _LEAST_SHARE:
        sentence += f" Work hides {_share(gpus, 'hidden_communication_ms') / communication:.0%} of its communication."
    return [sentence]


def on_steps(steps: pd.DataFrame | None, cause: Cause | None) -> list[str]:
    if steps is None or steps.empty:
        return []
    who = "A mean training step"
    if cause and cause["rank"] in steps["rank"].to_numpy():
        steps = steps[steps["rank"] == cause["rank"]]
        who += f" of {cause['rank']}"
    parts = [f"{duration(steps[column].mean())} {words}" for column, words in _STEP_PARTS.items()]
    return [f"{who} takes {duration(steps['duration_ms'].mean())}: {listing(parts)}."]


def tables(result: Result) -> dict[str, pd.DataFrame]:
    found = {}
    if "stages" in result.tables:
        found["Stages and replicas"] = columns(
            result.tables["stages"],
            stage="Stage",
            replica="Replica",
            rank="Rank",
            work_ms="Work (ms)",
            stage_slowdown="Predicted slowdown by its stage",
            replica_slowdown="By its replica",
        )
    if "gpus" in result.tables:
        found["GPUs"] = columns(
            result.tables["gpus"],
            rank="Rank",
            gpu="GPU",
            compute_ms="Compute (ms)",
            copy_ms="Copying",
            communication_ms="Uncovered communication",
            host_wait_ms="Waiting for the host",
            other_idle_ms="Other idleness",
        )
    if "steps" in result.tables:
        found["Mean step"] = columns(
            result.tables["steps"].groupby("rank", sort=False).mean().reset_index(),
            rank="Rank",
            duration_ms="Step (ms)",
            compute_ms="Compute",
            data_loading_ms="Data loading",
            communication_ms="Uncovered communication",
            idle_ms="Idle",
        )
    return found
