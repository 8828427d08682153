"""Who holds up a run of ranks, and what a fix would gain."""

import pandas as pd

from trimtab.analysis.imbalance_summary import Causes, ImbalanceSummary, causes_of, summary_of
from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, duration, listing
from trimtab.studies.imbalance.causes import recorded_findings as recorded
from trimtab.studies.imbalance.causes import training_findings as training
from trimtab.studies.imbalance.causes.headline import headline, with_range
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.verdict.doubts import WORK_IS_UNKNOWN, Doubt
from trimtab.studies.imbalance.changes import EVEN, KIND, NETWORK, NODE

LEAST_WAITING = 0.005
ALL_RANKS_NAME = "all ranks"
_WAITS = {
    "late_sender_ms": "waiting for messages that are sent late",
    "late_receiver_ms": "waiting for another rank to take its messages",
    "late_member_ms": "waiting for the last rank to reach a collective call, such as a barrier",
    "late_root_ms": "waiting for the sender of a broadcast",
    "transfer_ms": "transferring data",
    "unmatched_ms": "in calls that the trace does not explain",
    "start_and_end_ms": "starting late or finishing early",
    "recorder_ms": "in the recorder, which writes out",
}


def cause_findings(result: Result) -> Findings | None:
    """Return what the causes say, or None for a trace of workers."""
    causes = causes_of(result)
    if causes is None:
        return None
    summary = summary_of(result)
    tables = result.tables
    sentences = [
        headline(causes, summary, tables),
        *recorded.on_reruns(tables.get("confirm")),
        *recorded.on_the_split(tables.get("why"), causes["cause"]),
        _sureness(causes),
        *(_what_if(set(tables["ranks"]["rank"]), *row) for row in tables["what_if"].itertuples(index=False)),
        *_waiting(tables["ranks"], causes, summary["run_ms"]),
        *recorded.on_threads(tables.get("threads")),
        *_pipeline(causes, summary["run_ms"]),
        *training.on_gpu_time(tables.get("gpus")),
        *training.on_steps(tables.get("steps"), causes["cause"]),
        _efficiencies(causes, summary),
    ]
    if not WORK_IS_UNKNOWN.isdisjoint(causes["doubts"]):
        sentences[1:] = [
            "So nothing is predicted, and the efficiencies and the times of work and waiting may be far off."
        ]
    caveat = (
        "The tables by resource, task kind, interval and step count recorded busy tasks only, in equal steps of time. "
        "They cannot show who waits for whom; go by the causes and the ranks."
    )
    shown = _tables(result) | recorded.tables(result)
    return Findings("", sentences, shown, _method(causes), [caveat], numbers=_numbers(causes, summary["run_ms"]))


def _sureness(causes: Causes) -> str:
    if causes["rounds"] < MIN_ROUNDS:
        return "The ranks synchronise too seldom to tell a lasting difference from noise, so repeat the run to be sure."
    return (
        f"Going by the {causes['rounds']:,} stretches of work between synchronisations, a gain of up to "
        f"{duration(causes['noise_ms'])} counts as noise, unless one rank is steadily slower than the rest."
    )


def _what_if(
    ranks: set[str], changed: str, factor: float, run_ms: float, predicted_ms: float, low_ms: float, high_ms: float
) -> str:
    scope, _, name = ("", "", "") if changed in ranks else changed.partition(":")
    subject = {NETWORK: "transfers", NODE: f"the work on node {name}", KIND: f"the work in {name}"}
    condition = f"If {subject.get(scope.casefold(), f'the work of {changed}')} took {factor:g} times as long"
    if pd.isna(factor):
        condition = "With the work shared out evenly" if changed.casefold() == EVEN else f"With all of {changed}"
    if pd.isna(predicted_ms):
        return f"{condition}, the work would be handed out in another way, so only a rerun can tell the time."
    predicted = with_range(predicted_ms, low_ms, high_ms, run_ms)
    return f"{condition}, the model predicts a run of {predicted}, against {duration(run_ms)} now."


def _waiting(ranks: pd.DataFrame, causes: Causes, run_ms: float) -> list[str]:
    shares = ranks.filter(_WAITS).mean() / run_ms
    if shares.sum() < LEAST_WAITING:
        return []
    sentence = f"On average a rank is not working for {shares.sum():.0%} of the run."
    if Doubt.NO_CALLS not in causes["doubts"]:  # without calls, what a rank waits for is the model's assumption
        largest = shares.idxmax()
        sentence += f" The largest part, {shares[largest]:.0%} of the run, is spent {_WAITS[largest]}."
    return [sentence]


def _pipeline(causes: Causes, run_ms: float) -> list[str]:
    if not (pipeline := causes["pipeline"]) or pd.isna(causes["even_ms"]):
        return []
    lost_ms = max(0, run_ms - causes["even_ms"])
    return [
        f"The pipeline has {pipeline['stages']} stages and {count(pipeline['replicas'], 'replica')}. By a model, "
        f"uneven work costs {duration(lost_ms)}, of which {duration(min(lost_ms, pipeline['varying_ms']))} is from "
        f"microbatches that differ. The bubble of {duration(pipeline['bubble_ms'])} would remain with even work."
    ]


def _efficiencies(causes: Causes, summary: ImbalanceSummary) -> str:
    factors = [
        f"{summary['load_balance']:.2f} for uneven work (load balance)",
        f"{causes['serialisation_efficiency']:.2f} for waiting in turn (serialisation)",
        f"{causes['transfer_efficiency']:.2f} for the network (transfer)",
    ]
    if Doubt.UNMATCHED in causes["doubts"] or causes["is_on_demand"]:  # a model splits the rest, and may be wrong
        factors[1:] = [f"{summary['communication_efficiency']:.2f} for all waiting and transfer (communication)"]
    has_threads = pd.notna(causes["thread_efficiency"]) and causes["thread_efficiency"] < 1
    if has_threads:
        factors.append(f"{causes['thread_efficiency']:.2f} for idle threads")
    worker = "thread" if has_threads else "rank"
    if device_efficiency := summary["device_efficiency"]:
        worker = "GPU"
        of_ranks = summary["load_balance"] * summary["communication_efficiency"]
        factors.append(f"{device_efficiency / of_ranks:.2f} for GPUs that idle while their rank works")
    return (
        f"Parallel efficiency, the share of the run for which a {worker} works, is "
        f"{summary['parallel_efficiency']:.2f}. Its factors, each 1 at best, are {listing(factors)}."
    )


def named_causes(result: Result) -> pd.DataFrame:
    causes = result.tables["causes"]
    return causes.assign(rank=causes["rank"].fillna("").replace("", ALL_RANKS_NAME))


def _tables(result: Result) -> dict[str, pd.DataFrame]:
    tables = result.tables
    has_ranges = result.summary["unknown_ms"] > 0
    found = {
        "Causes": columns(
            named_causes(result),
            rank="Rank",
            kind="Kind",
            gain_ms="Predicted gain (ms)",
            **({"gain_low_ms": "At least", "gain_high_ms": "At most"} if has_ranges else {}),
            critical_ms="On the critical path (ms)",
            time_ms="In all (ms)",
        ),
        "Ranks": columns(
            tables["ranks"].loc[:, tables["ranks"].ne(0).any()],
            rank="Rank",
            work_ms="Work (ms)",
            wait_ms="Waiting (ms)",
            **{name: name.removesuffix("_ms").replace("_", " ").capitalize() for name in _WAITS},
        ),
        "What if": columns(
            tables["what_if"],
            rank="Change",
            factor="Factor",
            predicted_ms="Predicted run (ms)",
            **({"predicted_low_ms": "At least", "predicted_high_ms": "At most"} if has_ranges else {}),
        ),
    }
    return found | training.tables(result)


def _method(causes: Causes) -> list[str]:
    return [
        f"A rank is one process of the job. Each of the {count(causes['ranks'], 'rank')} works whenever it is not "
        "waiting. Start-up and shut-down are left out. The critical path is the chain of work and transfers that no "
        "waiting interrupts: it sets the run's length.",
        "A wait is named after who was late: the sender of a message, its receiver, the last member of a collective "
        "call such as a barrier, or the root, which sends a broadcast.",
        "A gain comes from a model that replays the trace. It keeps the order of messages and the time that each "
        "transfer took. Between each two synchronisations, it cuts a kind of work to its median on the other ranks. "
        "Time that the trace does not explain gives a range: from its recorded length to the shortest such call.",
    ]


def _numbers(causes: Causes, run_ms: float) -> dict[str, object]:
    numbers: dict[str, object] = {
        "ranks": causes["ranks"],
        "limit": causes["limit"].replace("_", " "),
        "serialisation-efficiency": causes["serialisation_efficiency"],
        "transfer-efficiency": causes["transfer_efficiency"],
    }
    if cause := causes["cause"]:
        numbers["cause-rank"] = cause["rank"] or "no one rank"
        numbers["cause-kind"] = cause["kind"]
    if cause and cause["stage"] is not None:
        numbers["cause-stage"] = cause["stage"]
    if cause and pd.notna(cause["gain_ms"]):
        numbers["predicted-gain-ms"] = cause["gain_ms"]
        numbers["predicted-run-ms"] = run_ms - cause["gain_ms"]
    if pd.notna(causes["even_ms"]):
        numbers["predicted-even-ms"] = causes["even_ms"]
        numbers["predicted-slowdown"] = run_ms / causes["even_ms"]
    return numbers
