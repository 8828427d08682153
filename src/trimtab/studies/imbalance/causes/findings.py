"""Who holds up a run of ranks, and what a fix would gain."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing, shortened
from trimtab.studies.imbalance.causes.call_paths import ALL_WORK
from trimtab.studies.imbalance.causes.doubts import Doubt
from trimtab.studies.imbalance.causes.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.summary import Cause, Causes, ImbalanceSummary, causes_of, summary_of

LOW_EFFICIENCY = 0.9
NO_GAIN = 0.001
"""A share of the run."""
MAX_KIND_CHARS = 100
ALL_RANKS_NAME = "all ranks"
_ANY_WORK = (ALL_WORK, "computing", "Working")
"""Kinds that say no more than "work" does."""
_WAITS = {
    "late_sender_ms": "waiting for a late sender",
    "late_receiver_ms": "waiting for a late receiver",
    "late_member_ms": "waiting for the last rank to reach a collective",
    "late_root_ms": "waiting for the root of a broadcast",
    "transfer_ms": "transferring data",
    "unmatched_ms": "in calls that could not be matched",
    "start_and_end_ms": "starting late or finishing early",
}
_STEP_PARTS = {
    "compute_ms": "compute",
    "data_loading_ms": "data loading",
    "communication_ms": "communication that no work covers",
    "idle_ms": "idle",
}


def with_causes(section: Section, result: Result) -> Section:
    """Puts the causes in front of what the step metrics say. The straggler goes: busy time cannot name a cause."""
    causes = causes_of(result)
    if causes is None:
        return section
    summary = summary_of(result)
    tables = result.tables
    answer = _cause(causes, causes["cause"], summary["run_ms"]) if causes["cause"] else _no_cause(causes, summary)
    section.findings = [
        " ".join([*answer, *(_doubt(Doubt(doubt), causes, summary["run_ms"]) for doubt in causes["doubts"])]),
        _sureness(causes),
        *(_what_if(*row) for row in tables["what_if"].itertuples(index=False)),
        *_waiting(tables["ranks"], summary["run_ms"]),
        *_steps(tables.get("steps"), causes["cause"]),
        _efficiencies(causes, summary),
    ]
    section.tables = _tables(result) | section.tables
    section.method = [*_method(causes), *section.method]
    section.numbers = {**section.numbers, **_numbers(causes, summary["run_ms"])}
    return section


def _cause(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    kind = "" if cause["kind"] in _ANY_WORK else shortened(cause["kind"], MAX_KIND_CHARS)
    where = f", in {kind}" if kind else ""
    outcome = f"a replay predicts that the run would take {duration(run_ms - cause['gain_ms'])}, not {duration(run_ms)}"
    if cause["rank"] is not None:
        what = (
            "that took no longer than on the other ranks" if kind else "its work took no longer than the other ranks'"
        )
        sentences = [f"{cause['rank']} holds up the run{where}.", f"If {what}, {outcome}."]
        if causes["stall_ms"] is not None:
            sentences.append(
                f"Most of that is one stall, {duration(causes['stall_ms'])} into the run, so see whether it recurs."
            )
        busiest = causes["busiest_rank"]
        if busiest["rank"] != cause["rank"] and busiest["most_gain_ms"] < cause["gain_ms"] / 2:
            gain_ms = busiest["most_gain_ms"]
            gain = "nothing" if gain_ms < NO_GAIN * run_ms else f"at most {duration(gain_ms)}"
            sentences.append(f"{busiest['rank']} is the busiest, but speeding it up gains {gain}.")
        return sentences
    uneven_work = f"Uneven work in {kind}" if kind else "Uneven work"
    if len(causes["slow_ranks"]) > 1:
        who = f"Several ranks hold up the run together{where}: {listing(causes['slow_ranks'])}."
    elif causes["slow_ranks"] or causes["rounds"] < MIN_ROUNDS:
        who = f"{uneven_work} holds up the run, and no one rank gives most of it."
    else:
        who = f"{uneven_work} holds up the run, and the slow rank changes from step to step."
    return [who, f"If no rank took longer over it than the typical one, {outcome}."]


def _no_cause(causes: Causes, summary: ImbalanceSummary) -> list[str]:
    run_ms = summary["run_ms"]
    if Doubt.UNMATCHED in causes["doubts"] or Doubt.LATE_START in causes["doubts"]:
        return ["The trace cannot tell what holds up the run."]
    if Doubt.MISSING_RANKS in causes["doubts"]:
        return ["No rank in the trace holds up the run."]
    sentences = ["No rank holds up the run: no difference in work stands out from the noise."]
    serialisation = causes["serialisation_efficiency"]
    transfer = causes["transfer_efficiency"]
    if serialisation < min(transfer, LOW_EFFICIENCY):
        most_work_ms = serialisation * causes["ideal_ms"]
        sentences.append(
            "Time is lost to serialisation, as ranks wait for each other in turn: with an ideal network, a replay "
            f"takes {duration(causes['ideal_ms'])}, though no rank works more than {duration(most_work_ms)}."
        )
    elif transfer < LOW_EFFICIENCY:
        sentences.append(
            f"Time is lost to the transfer of data: with an ideal network, a replay takes "
            f"{duration(causes['ideal_ms'])}, not {duration(run_ms)}."
        )
    else:
        sentences.append(f"The ranks work for {summary['parallel_efficiency']:.0%} of its {duration(run_ms)}.")
    return sentences


def _doubt(doubt: Doubt, causes: Causes, run_ms: float) -> str:
    match doubt:
        case Doubt.ANY_SOURCE:
            return (
                "Do not rely on that: a receive takes any source, and the replay cannot follow work that is handed "
                "out on demand."
            )
        case Doubt.UNMATCHED:
            return (
                f"{causes['unmatched_ms'] / run_ms:.0%} of the run passes in calls that could not be matched with "
                "another rank's, and a cause may hide there."
            )
        case Doubt.LATE_START:
            return "A rank starts late or its clock is ahead; record MPI_Init or a barrier to tell which."
        case Doubt.MISSING_RANKS:
            missing = causes["missing_ranks"]
            verb = "is" if len(missing) == 1 else "are"
            total = causes["launched_ranks"]
            return f"But {listing(missing)} of {total:,} ranks {verb} missing, and the cause may lie there."
        case Doubt.CYCLE:
            return "The trace has a cycle of dependencies, so this holds only away from the calls in it."
        case Doubt.INFERRED_COMMUNICATORS:
            return "The members of its communicators had to be guessed from the times, so confirm this with a rerun."
        case Doubt.NO_CALLS:
            return "The trace has no communication calls, so this takes the ranks to be independent."


def _sureness(causes: Causes) -> str:
    if causes["rounds"] < MIN_ROUNDS:
        return "The ranks synchronise too seldom to tell a lasting difference from noise, so repeat the run to be sure."
    return (
        f"Over {count(causes['rounds'], 'round')} between synchronisations, a gain of up to "
        f"{duration(causes['noise_ms'])} counts as noise, unless one rank is steadily behind."
    )


def _what_if(rank: str, factor: float, run_ms: float, predicted_ms: float) -> str:
    return (
        f"If the work of {rank} took {factor:g} times as long, a replay predicts {duration(predicted_ms)}, "
        f"against {duration(run_ms)} now."
    )


def _waiting(ranks: pd.DataFrame, run_ms: float) -> list[str]:
    shares = ranks[list(_WAITS)].mean() / run_ms
    if shares.sum() < NO_GAIN:
        return []
    largest = shares.idxmax()
    return [
        f"On average a rank is not working for {shares.sum():.0%} of the run. "
        f"It spends {shares[largest]:.0%} of the run {_WAITS[largest]}."
    ]


def _steps(steps: pd.DataFrame | None, cause: Cause | None) -> list[str]:
    if steps is None or steps.empty:
        return []
    who = "A mean step"
    if cause and cause["rank"] in steps["rank"].to_numpy():
        steps = steps[steps["rank"] == cause["rank"]]
        who += f" of {cause['rank']}"
    parts = [f"{duration(steps[column].mean())} {words}" for column, words in _STEP_PARTS.items()]
    return [f"{who} takes {duration(steps['duration_ms'].mean())}: {listing(parts)}."]


def _efficiencies(causes: Causes, summary: ImbalanceSummary) -> str:
    return (
        f"Load balance is {summary['load_balance']:.2f}, serialisation efficiency "
        f"{causes['serialisation_efficiency']:.2f}, transfer efficiency {causes['transfer_efficiency']:.2f} and "
        f"parallel efficiency {summary['parallel_efficiency']:.2f}, where 1 is ideal."
    )


def named_causes(result: Result) -> pd.DataFrame:
    causes = result.tables["causes"]
    return causes.assign(rank=causes["rank"].fillna("").replace("", ALL_RANKS_NAME))


def _tables(result: Result) -> dict[str, pd.DataFrame]:
    tables = result.tables
    found = {
        "Causes": columns(
            named_causes(result),
            rank="Rank",
            kind="Kind",
            gain_ms="Predicted gain (ms)",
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
        "What if": columns(tables["what_if"], rank="Rank", factor="Factor", predicted_ms="Predicted run (ms)"),
    }
    if "steps" in tables:
        found["Mean step"] = columns(
            tables["steps"].groupby("rank", sort=False).mean().reset_index(),
            rank="Rank",
            duration_ms="Step (ms)",
            compute_ms="Compute",
            data_loading_ms="Data loading",
            communication_ms="Uncovered communication",
            idle_ms="Idle",
        )
    return found


def _method(causes: Causes) -> list[str]:
    return [
        f"Each of the {count(causes['ranks'], 'rank')} works whenever it is not waiting. Start-up and shut-down are "
        "left out. The critical path is the chain of work and transfers that no waiting interrupts.",
        "A gain comes from a replay, which is a model. It keeps the order of messages and the time that each "
        "transfer took, and cuts a kind of work to its median on the other ranks, round by round.",
    ]


def _numbers(causes: Causes, run_ms: float) -> dict[str, object]:
    numbers: dict[str, object] = {
        "ranks": causes["ranks"],
        "serialisation-efficiency": causes["serialisation_efficiency"],
        "transfer-efficiency": causes["transfer_efficiency"],
    }
    if cause := causes["cause"]:
        numbers["cause-rank"] = cause["rank"] or "no one rank"
        numbers["cause-kind"] = cause["kind"]
        numbers["predicted-gain-ms"] = cause["gain_ms"]
        numbers["predicted-run-ms"] = run_ms - cause["gain_ms"]
    return numbers
