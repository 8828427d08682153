"""Who holds up a run of ranks, and what a fix would gain."""

import pandas as pd

from trimtab.analysis.imbalance_summary import Cause, Causes, ImbalanceSummary, causes_of, summary_of
from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.report.words import MAX_KIND_CHARS, count, duration, listing, shortened
from trimtab.studies.imbalance.causes import recorded_findings as recorded
from trimtab.studies.imbalance.causes.model.call_paths import ALL_WORK
from trimtab.studies.imbalance.causes.verdict.doubts import Doubt
from trimtab.studies.imbalance.causes.verdict.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.verdict.why import Why

LOW_EFFICIENCY = 0.9
NO_GAIN = 0.001
"""A share of the run."""
LEAST_NAMED_SHARE = 0.2
ALL_RANKS_NAME = "all ranks"
_ANY_WORK = (ALL_WORK, "computing", "Working")
"""Kinds that say no more than "work" does."""
_WAITS = {
    "late_sender_ms": "waiting for messages that are sent late",
    "late_receiver_ms": "waiting for another rank to take its messages",
    "late_member_ms": "waiting for the last rank to reach a collective call, such as a barrier",
    "late_root_ms": "waiting for the sender of a broadcast",
    "transfer_ms": "transferring data",
    "unmatched_ms": "in calls whose other side is not in the trace",
    "start_and_end_ms": "starting late or finishing early",
    "recorder_ms": "in the recorder, which writes out",
}
_STEP_PARTS = {
    "compute_ms": "compute",
    "data_loading_ms": "data loading",
    "communication_ms": "communication that no work overlaps",
    "idle_ms": "idle",
}


def cause_findings(result: Result) -> Findings | None:
    """Return what the causes say, or None for a trace of workers."""
    causes = causes_of(result)
    if causes is None:
        return None
    summary = summary_of(result)
    tables = result.tables
    sentences = [
        _headline(causes, summary, tables),
        *recorded.on_reruns(tables.get("confirm")),
        *recorded.on_the_split(tables.get("why"), causes["cause"]),
        _sureness(causes),
        *(_what_if(*row) for row in tables["what_if"].itertuples(index=False)),
        *_waiting(tables["ranks"], causes, summary["run_ms"]),
        *recorded.on_threads(tables.get("threads")),
        *_steps(tables.get("steps"), causes["cause"]),
        _efficiencies(causes, summary),
    ]
    caveat = (
        "The tables by resource, task kind, interval and step count recorded busy tasks only, in equal steps of time. "
        "They cannot show who waits for whom; go by the causes and the ranks."
    )
    shown = _tables(result) | recorded.tables(result)
    return Findings("", sentences, shown, _method(causes), [caveat], numbers=_numbers(causes, summary["run_ms"]))


def _headline(causes: Causes, summary: ImbalanceSummary, tables: dict[str, pd.DataFrame]) -> str:
    run_ms = summary["run_ms"]
    cause = causes["cause"]
    doubts = [_doubt(Doubt(doubt), causes, run_ms) for doubt in causes["doubts"]]
    if cause is None:
        sentences = _no_cause(causes, summary, is_recording="processes" in tables)
    elif cause["rank"] is None:
        sentences = _uneven_work(causes, cause, run_ms)
    else:
        sentences = [*_slow_rank(causes, cause, run_ms, tables.get("why")), *_innocent_busiest(causes, cause, run_ms)]
    return " ".join([*sentences, *recorded.on_confirmation(causes["confirmed"], "confirm" in tables), *doubts])


def _kind(cause: Cause) -> str:
    return "" if cause["kind"] in _ANY_WORK else shortened(cause["kind"], MAX_KIND_CHARS)


def _largest_kind(cause: Cause) -> str:
    kind = cause["largest_kind"]
    share = cause["largest_share"] or 0
    if not kind or kind in _ANY_WORK or share < LEAST_NAMED_SHARE:
        return ""
    return f", {'mostly' if share > 1 / 2 else 'partly'} in {shortened(kind, MAX_KIND_CHARS)}"


def _with_remedy(answer: str, remedy: str, causes: Causes) -> str:
    """Finish the answer with what to do, unless the model cannot follow the program."""
    if Doubt.ANY_SOURCE in causes["doubts"]:
        return f"{answer}, as far as a model can tell, so test that with a rerun before you act on it."
    return f"{answer}, so {remedy}."


def _prediction(cause: Cause, run_ms: float) -> str:
    return f"a model predicts that the run would take {duration(run_ms - cause['gain_ms'])}, not {duration(run_ms)}"


def _slow_rank(causes: Causes, cause: Cause, run_ms: float, why: pd.DataFrame | None) -> list[str]:
    answer = f"{cause['rank']} holds up the run"
    if kind := _kind(cause):
        answer += f", in {kind}"
        remedy = "speed that up first"
        condition = "that took no longer than on the other ranks"
    else:
        answer += _largest_kind(cause)
        remedy = "speed up its work first"
        condition = "its work took no longer than the other ranks'"
    if causes["stall_ms"] is not None:
        answer += f", mostly by one stall, {duration(causes['stall_ms'])} into the run"
        remedy = "first see whether that recurs"
    cut = f"If {condition}, {_prediction(cause, run_ms)}."
    if why is None or causes["stall_ms"] is not None:
        return [_with_remedy(answer, remedy, causes), cut]
    reason, own_remedy = recorded.reason_and_remedy(cause["why"], why)
    sentence = _with_remedy(f"{answer}: {reason}", own_remedy or remedy, causes)
    even = f"the run would take {duration(causes['even_ms'])}"
    if cause["why"] == Why.MORE_WORK:
        return [sentence, f"With the work shared out evenly, a model predicts that {even}, not {duration(run_ms)}."]
    if cause["why"] is None:
        return [sentence, cut, f"If it has more work, and that is shared out evenly, {even}."]
    return [sentence, cut]


def _innocent_busiest(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    busiest = causes["busiest_rank"]
    gain_ms = busiest["most_gain_ms"]
    if busiest["rank"] == cause["rank"] or gain_ms >= cause["gain_ms"] / 2:
        return []
    gain = "nothing" if gain_ms < NO_GAIN * run_ms else f"at most {duration(gain_ms)}"
    return [f"{busiest['rank']} is the busiest, but speeding it up gains {gain}."]


def _uneven_work(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    kind = _kind(cause)
    in_kind = f" in {kind}" if kind else ""
    if len(causes["slow_ranks"]) > 1:
        answer = f"Several ranks hold up the run together{in_kind} ({listing(causes['slow_ranks'])})"
        remedy = "speed up each of them"
    elif causes["slow_ranks"] or causes["rounds"] < MIN_ROUNDS:
        answer = f"Uneven work{in_kind} holds up the run, and no one rank causes most of the delay"
        remedy = "share that work out more evenly"
    else:
        answer = f"Uneven work{in_kind} holds up the run, and the slow rank changes from step to step"
        remedy = "even out the work within each step"
    return [
        _with_remedy(answer, remedy, causes),
        f"If no rank took longer over that work than a typical rank, {_prediction(cause, run_ms)}.",
    ]


def _no_cause(causes: Causes, summary: ImbalanceSummary, is_recording: bool) -> list[str]:
    doubts = causes["doubts"]
    if Doubt.UNMATCHED in doubts and is_recording:
        return ["The recording cannot tell what holds up the run, so see in perfetto.json which calls take the time."]
    if Doubt.UNMATCHED in doubts:
        return ["The trace cannot tell what holds up the run, so record the program with `trimtab record`."]
    if Doubt.LATE_START in doubts:
        return ["The trace cannot tell what holds up the run, so record it again with MPI_Init or a barrier in it."]
    if Doubt.MISSING_RANKS in doubts:
        return ["No rank in the trace holds up the run, so add the traces of the other ranks."]
    if Doubt.SHARED_CORES in doubts:
        return ["No rank stands out as holding up the run."]
    run = duration(summary["run_ms"])
    ideal = duration(causes["ideal_ms"])
    serialisation = causes["serialisation_efficiency"]
    transfer = causes["transfer_efficiency"]
    if serialisation < min(transfer, LOW_EFFICIENCY) and Doubt.NO_CALLS not in doubts:
        answer = "No rank holds up the run, but the ranks wait for each other in turn (serialisation)"
        remedy = "let more of them work at once"
        most_work = duration(serialisation * causes["ideal_ms"])
        grounds = f"a model predicts {ideal} even with an instant network, though no rank works more than {most_work}"
    elif transfer < LOW_EFFICIENCY:
        answer = "No rank holds up the run, but the transfer of data does"
        remedy = "send less, or overlap it with work"
        grounds = f"a model predicts {ideal} with an instant network, not {run}"
    else:
        answer = "No rank holds up the run"
        remedy = "look for gains in what all ranks do"
        grounds = f"the ranks work for {summary['parallel_efficiency']:.0%} of the run's {run}"
    return [_with_remedy(answer, remedy, causes), f"No difference in work stands out from the noise, and {grounds}."]


def _doubt(doubt: Doubt, causes: Causes, run_ms: float) -> str:
    match doubt:
        case Doubt.SEVERAL_RUNS:
            return (
                f"Check that all {causes['ranks']:,} ranks are of one run: they were not recorded at the same time, "
                "going by their clocks, and their calls do not match."
            )
        case Doubt.ANY_SOURCE:
            return (
                "Do not rely on that: a rank takes messages from whichever rank sends first, and the model cannot "
                "follow work that is handed out on demand."
            )
        case Doubt.UNMATCHED:
            return (
                f"{causes['unmatched_ms'] / run_ms:.0%} of the run passes in calls that could not be matched with "
                "another rank's, and a cause may hide there."
            )
        case Doubt.SHARED_CORES:
            return "Ranks share cores and wait for them, which the model cannot follow, so give each a core of its own."
        case Doubt.THREADS:
            return "Several threads of a rank wait in MPI at once, and the model follows only one, so confirm this."
        case Doubt.LATE_START:
            return "A rank starts late or its clock is ahead, and only MPI_Init or a barrier would tell which."
        case Doubt.MISSING_RANKS:
            missing = causes["missing_ranks"]
            verb = "is" if len(missing) == 1 else "are"
            return f"{listing(missing)} of {causes['launched_ranks']:,} ranks {verb} missing, and may be the cause."
        case Doubt.CYCLE:
            return (
                "Some calls seem to wait for each other in a circle (a cycle of dependencies), so this holds only "
                "away from them."
            )
        case Doubt.INFERRED_COMMUNICATORS:
            return "Which ranks communicate as a group had to be guessed from the times, so confirm this with a rerun."
        case Doubt.NO_CALLS:
            return "The trace has no communication calls, so this takes the ranks to be independent."


def _sureness(causes: Causes) -> str:
    if causes["rounds"] < MIN_ROUNDS:
        return "The ranks synchronise too seldom to tell a lasting difference from noise, so repeat the run to be sure."
    return (
        f"Going by the {causes['rounds']:,} stretches of work between synchronisations, a gain of up to "
        f"{duration(causes['noise_ms'])} counts as noise, unless one rank is steadily slower than the rest."
    )


def _what_if(rank: str, factor: float, run_ms: float, predicted_ms: float) -> str:
    return (
        f"If the work of {rank} took {factor:g} times as long, the model predicts a run of {duration(predicted_ms)}, "
        f"against {duration(run_ms)} now."
    )


def _waiting(ranks: pd.DataFrame, causes: Causes, run_ms: float) -> list[str]:
    shares = ranks.filter(_WAITS).mean() / run_ms
    if shares.sum() < NO_GAIN:
        return []
    sentence = f"On average a rank is not working for {shares.sum():.0%} of the run."
    if Doubt.NO_CALLS not in causes["doubts"]:  # without calls, what a rank waits for is the model's assumption
        largest = shares.idxmax()
        sentence += f" The largest part, {shares[largest]:.0%} of the run, is spent {_WAITS[largest]}."
    return [sentence]


def _steps(steps: pd.DataFrame | None, cause: Cause | None) -> list[str]:
    if steps is None or steps.empty:
        return []
    who = "A mean training step"
    if cause and cause["rank"] in steps["rank"].to_numpy():
        steps = steps[steps["rank"] == cause["rank"]]
        who += f" of {cause['rank']}"
    parts = [f"{duration(steps[column].mean())} {words}" for column, words in _STEP_PARTS.items()]
    return [f"{who} takes {duration(steps['duration_ms'].mean())}: {listing(parts)}."]


def _efficiencies(causes: Causes, summary: ImbalanceSummary) -> str:
    return (
        f"Parallel efficiency, the share of the run for which a rank works, is {summary['parallel_efficiency']:.2f}. "
        f"Its factors, each 1 at best, are {summary['load_balance']:.2f} for uneven work (load balance), "
        f"{causes['serialisation_efficiency']:.2f} for waiting in turn (serialisation) and "
        f"{causes['transfer_efficiency']:.2f} for the network (transfer)."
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
        f"A rank is one process of the job. Each of the {count(causes['ranks'], 'rank')} works whenever it is not "
        "waiting. Start-up and shut-down are left out. The critical path is the chain of work and transfers that no "
        "waiting interrupts: it sets the run's length.",
        "A wait is named after who was late: the sender of a message, its receiver, the last member of a collective "
        "call such as a barrier, or the root, which sends a broadcast.",
        "A gain comes from a model that replays the trace. It keeps the order of messages and the time that each "
        "transfer took. Between each two synchronisations, it cuts a kind of work to its median on the other ranks.",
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
