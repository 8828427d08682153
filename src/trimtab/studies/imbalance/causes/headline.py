"""The first finding for a trace of ranks: what limits the run, what a fix would gain, and how far that holds."""

import pandas as pd

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS, Cause, Causes, ImbalanceSummary, Limit
from trimtab.report.words import MAX_KIND_CHARS, count, duration, listing, shortened
from trimtab.studies.imbalance.causes import recorded_findings as recorded
from trimtab.studies.imbalance.causes.model.call_paths import ALL_WORK
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.model.rows import ANY_WORK
from trimtab.studies.imbalance.causes.training_findings import on_waiting_for_the_host
from trimtab.studies.imbalance.causes.verdict.doubts import WORK_IS_UNKNOWN, Doubt
from trimtab.studies.imbalance.causes.verdict.why import Why

NO_GAIN = 0.001
NARROW_RANGE = 0.01
"""Both are shares of the run."""
LEAST_NAMED_SHARE = 0.2
PLAINLY_MORE = 1.25
JUST_WORK = (ALL_WORK, "work", *ANY_WORK)
"""Kinds that say no more than "work" does."""
_TO_FIND_OUT = {
    Doubt.SEVERAL_RUNS: "give it the files of one run",
    Doubt.OLD_CONVERSION: "convert the original trace again",
    Doubt.UNTIMED_BURSTS: "trace it in Extrae's detail mode",
    Doubt.UNTIMED_POLLS: "record the program with `trimtab record`, which times its polls",
    Doubt.NO_WORK: "record the work too",
    Doubt.UNMATCHED: "record the program with `trimtab record`",
    Doubt.SHARED_CORES: "run it on more cores",
    Doubt.LATE_START: "record it again with MPI_Init or a barrier in it",
    Doubt.MISSING_RANKS: "add the traces of the other ranks",
    Doubt.CUT_START: "record it from its start, and look at whole steps",
    Doubt.FEW_ROUNDS: "record more steps, or compare several runs",
    Doubt.UNSEEN_THREADS: "trace the threads with Score-P or Extrae",
    Doubt.ANY_SOURCE: "test a change with a rerun",
}


def headline(causes: Causes, summary: ImbalanceSummary, tables: dict[str, pd.DataFrame]) -> str:
    run_ms = summary["run_ms"]
    cause = causes["cause"]
    limit = Limit(causes["limit"])
    if limit == Limit.UNKNOWN:
        sentences = _cannot_tell(causes, tables)
    elif limit == Limit.HOST:
        sentences = on_waiting_for_the_host(tables["gpus"])
    elif limit == Limit.BUBBLE:
        sentences = _bubble(causes, run_ms)
    elif cause is None:
        sentences = _no_cause(causes, summary)
    elif limit == Limit.RANK:
        sentences = [*_slow_rank(causes, cause, run_ms, tables.get("why")), *_innocent_busiest(causes, cause, run_ms)]
    else:
        of_limit = {
            Limit.NODE: _slow_node,
            Limit.STAGE: _heavy_stage,
            Limit.THREADS: _idle_threads,
            Limit.LATE_START: _late_start,
        }
        sentences = of_limit.get(limit, _uneven_work)(causes, cause, run_ms)
    sentences += _larger_loss(causes, run_ms)
    if causes["nobodys_ms"] > NARROW_RANGE * run_ms:
        sentences.append(
            f"The tracer's own time, {duration(causes['nobodys_ms'])} in which it wrote out or was off, is taken out "
            "of the run by the model."
        )
    doubts = [_doubt(Doubt(doubt), causes, run_ms) for doubt in causes["doubts"]]
    return " ".join([*sentences, *recorded.on_confirmation(causes["confirmed"], "confirm" in tables), *doubts])


def with_range(ms: float, low_ms: float, high_ms: float, run_ms: float) -> str:
    if has_range(low_ms, high_ms, run_ms):
        return f"{duration(ms)} (anything from {duration(low_ms)} to {duration(high_ms)})"
    return duration(ms)


def has_range(low_ms: float, high_ms: float, run_ms: float) -> bool:
    return pd.notna(low_ms) and high_ms - low_ms > NARROW_RANGE * run_ms


def _kind(cause: Cause) -> str:
    return "" if cause["kind"] in JUST_WORK else shortened(cause["kind"], MAX_KIND_CHARS)


def _largest_kind(cause: Cause) -> str:
    kind = cause["largest_kind"]
    share = cause["largest_share"] or 0
    if not kind or kind in JUST_WORK or share < LEAST_NAMED_SHARE:
        return ""
    return f", {'mostly' if share > 1 / 2 else 'partly'} in {shortened(kind, MAX_KIND_CHARS)}"


def _with_remedy(answer: str, remedy: str, causes: Causes) -> str:
    """Finish the answer with what to do, unless the model cannot follow the program."""
    if Doubt.ANY_SOURCE in causes["doubts"]:
        return f"{answer}, as far as a model can tell, so test that with a rerun before you act on it."
    return f"{answer}, so {remedy}."


def _if(condition: str, cause: Cause, run_ms: float) -> list[str]:
    if pd.isna(cause["gain_ms"]):
        return []
    shortest, longest = (run_ms - pd.Series([cause["gain_high_ms"], cause["gain_low_ms"]], dtype=float)).tolist()
    predicted = with_range(run_ms - cause["gain_ms"], shortest, longest, run_ms)
    return [f"If {condition}, a model predicts that the run would take {predicted}, not {duration(run_ms)}."]


def _shared_out(causes: Causes, run_ms: float, if_it_has_more: str = "") -> list[str]:
    """Give the run with the work moved, and not deleted."""
    if pd.isna(causes["even_ms"]):
        return []
    even = with_range(causes["even_ms"], causes["even_low_ms"], causes["even_high_ms"], run_ms)
    if if_it_has_more and causes["even_low_ms"] >= run_ms:
        return [f"Sharing the work out evenly would gain nothing: the run would take {even}."]
    if if_it_has_more:
        return [f"If {if_it_has_more} more work, and that is shared out evenly, the run would take {even}."]
    return [
        f"With the work shared out evenly, a model predicts that the run would take {even}, not {duration(run_ms)}."
    ]


def _slow_rank(causes: Causes, cause: Cause, run_ms: float, why: pd.DataFrame | None) -> list[str]:
    answer = f"{cause['rank']} holds up the run"
    if causes["pipeline"] and causes["pipeline"]["replicas"] == 1:
        answer = f"{cause['rank']}, the pipeline's stage {cause['stage']}, holds up the run"
    elif causes["pipeline"]:
        answer = f"{cause['rank']}, one worker of the pipeline's stage {cause['stage']}, holds up the run"
    if kind := _kind(cause):
        answer += f", in {kind}"
        remedy = "speed that up first"
        cut = _if("that took no longer than on the other ranks", cause, run_ms)
    else:
        answer += _largest_kind(cause)
        remedy = "speed up its work first"
        cut = _if("its work took no longer than the other ranks'", cause, run_ms)
    if causes["stall_ms"] is not None:
        answer += f", mostly by one stall, {duration(causes['stall_ms'])} into the run"
        return [_with_remedy(answer, "first see whether that recurs", causes), *cut]
    if why is not None:
        reason, own_remedy = recorded.reason_and_remedy(cause["why"], why)
        answer, remedy = f"{answer}: {reason}", own_remedy or remedy
    sentence = _with_remedy(answer, remedy, causes)
    if cause["why"] == Why.MORE_WORK:
        return [sentence, *_shared_out(causes, run_ms)]
    return [sentence, *cut, *([] if cause["why"] else _shared_out(causes, run_ms, "it has"))]


def _innocent_busiest(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    busiest = causes["busiest_rank"]
    gain_ms = busiest["most_gain_ms"]
    if busiest["rank"] == cause["rank"] or pd.isna(gain_ms) or gain_ms >= cause["gain_ms"] / 2:
        return []
    gain = "nothing" if gain_ms < NO_GAIN * run_ms else f"at most {duration(gain_ms)}"
    return [f"{busiest['rank']} is the busiest, but speeding it up gains {gain}."]


def _in_kind(cause: Cause) -> str:
    return f" in {kind}" if (kind := _kind(cause)) else ""


def _slow_node(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    answer = f"Node {cause['node']} holds up the run: {count(len(causes['slow_ranks']), 'rank')} of it are slow"
    return [
        _with_remedy(answer + _in_kind(cause), "see whether that host is slower or has more work", causes),
        *_if("they took no longer than the other ranks", cause, run_ms),
        *_shared_out(causes, run_ms, "they have"),
    ]


def _heavy_stage(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    pipeline = causes["pipeline"]
    assert pipeline
    place = {0: ", the first,", pipeline["stages"] - 1: ", the last,"}.get(cause["stage"] or 0, "")
    answer = f"Stage {cause['stage']}{place} holds up the pipeline: it takes longer{_in_kind(cause)} in every replica"
    slowdown = causes["slowdown"]
    if causes["even_ms"] >= run_ms:
        cut = _if("that stage took no longer than the others", cause, run_ms)
        return [_with_remedy(answer, "speed it up", causes), *cut, *_shared_out(causes, run_ms, "it has")]
    return [
        _with_remedy(answer, "move work from it to the other stages", causes),
        *_shared_out(causes, run_ms),
        f"So {1 - 1 / slowdown:.0%} of the run is lost, a slowdown of {slowdown:.2f}.",
        *_if("instead that stage were sped up to match the others", cause, run_ms),
    ]


def _bubble(causes: Causes, run_ms: float) -> list[str]:
    pipeline = causes["pipeline"]
    assert pipeline
    answer = "No worker or stage holds up the run, but the pipeline's bubble does"
    return [
        _with_remedy(answer, "use more microbatches, or a schedule that interleaves more", causes),
        f"While the {pipeline['stages']} stages fill and drain, a worker idles for {duration(pipeline['bubble_ms'])} "
        f"of the run's {duration(run_ms)}, by a model with even work and an instant network.",
    ]


def _idle_threads(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    answer = "Threads idle while another works"
    if cause["thread"]:
        answer += f"{',' if cause['rank'] else ', most of all'}{_in_kind(cause)} on {cause['thread']}"
    elif cause["rank"]:
        answer += f", in {cause['rank']}"
    return [
        _with_remedy(answer, "share that work out among the threads", causes),
        *_if("each rank's threads shared all its work evenly", cause, run_ms),
    ]


def _late_start(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    who = f"{cause['rank']} starts" if cause["rank"] else f"{listing(causes['slow_ranks'])} start"
    answer = f"{who} late, which costs the run {duration(cause['gain_ms'])}"
    return [
        _with_remedy(answer, "look at the launch and the start-up", causes),
        *_if("all ranks started together", cause, run_ms),
    ]


def _uneven_work(causes: Causes, cause: Cause, run_ms: float) -> list[str]:
    answer = f"Uneven work{_in_kind(cause)} holds up the run"
    remedy = "share that work out more evenly"
    cut = _if("no rank took longer over that work than a typical rank", cause, run_ms)
    if len(causes["slow_ranks"]) > 1:
        answer = f"Several ranks hold up the run together{_in_kind(cause)} ({listing(causes['slow_ranks'])})"
        return [_with_remedy(answer, "speed up each of them", causes), *cut, *_shared_out(causes, run_ms, "they have")]
    if light := causes["light_ranks"]:
        answer += f": {listing(light)} {'has' if len(light) == 1 else 'have'} less than the others"
    elif causes["pipeline"] and causes["pipeline"]["varying_ms"] > cause["gain_ms"] / 2:
        answer += ": the pipeline's microbatches differ in length, as with uneven sequences, and no stage is to blame"
        remedy = "make them alike"
    elif causes["slow_ranks"] or causes["rounds"] < MIN_ROUNDS:
        answer += ", and no one rank causes most of the delay"
    else:
        answer += ", and the slow rank changes from step to step"
        remedy = "even out the work within each step"
    return [_with_remedy(answer, remedy, causes), *(_shared_out(causes, run_ms) or cut)]


def transfer_costs_more(causes: Causes, run_ms: float) -> bool:
    cause = causes["cause"]
    if cause is None or causes["doubts"]:
        return False
    return run_ms - causes["ideal_ms"] > 2 * max(cause["gain_ms"], OCCASIONAL_DELAYS * run_ms)


def _larger_loss(causes: Causes, run_ms: float) -> list[str]:
    if not transfer_costs_more(causes, run_ms):
        return []
    return [
        f"The transfer of data costs more: with an instant network the run would take {duration(causes['ideal_ms'])}."
    ]


def _cannot_tell(causes: Causes, tables: dict[str, pd.DataFrame]) -> list[str]:
    is_recording = "processes" in tables
    doubt = next((doubt for doubt in _TO_FIND_OUT if doubt in causes["doubts"]), Doubt.UNMATCHED)
    advice = _TO_FIND_OUT[Doubt.ANY_SOURCE if causes["is_on_demand"] else doubt]
    # `trimtab record` helps only with a program of MPI's that it has not recorded yet.
    if advice == _TO_FIND_OUT[Doubt.UNMATCHED] and {"processes", "gpus", "steps"} & tables.keys():
        advice = "see in perfetto.json which calls take the time"
        advice = _TO_FIND_OUT[Doubt.MISSING_RANKS] if causes["missing_ranks"] else advice
    sentences = [f"The {'recording' if is_recording else 'trace'} cannot tell what holds up the run, so {advice}."]
    busiest = causes["busiest_rank"]
    times = busiest["times_the_median"]
    if pd.notna(times) and times >= PLAINLY_MORE and doubt not in (Doubt.NO_WORK, Doubt.SEVERAL_RUNS, *WORK_IS_UNKNOWN):
        sentences.append(f"{busiest['rank']} works {times:.2g} times as long as a typical rank, which may not matter.")
    return sentences


def _no_cause(causes: Causes, summary: ImbalanceSummary) -> list[str]:
    run = duration(summary["run_ms"])
    ideal = duration(causes["ideal_ms"])
    if causes["limit"] == Limit.SERIALISATION:
        answer = "No rank holds up the run, but the ranks wait for each other in turn (serialisation)"
        remedy = "let more of them work at once"
        most_work = duration(causes["serialisation_efficiency"] * causes["ideal_ms"])
        grounds = f"a model predicts {ideal} even with an instant network, though no rank works more than {most_work}"
    elif causes["limit"] == Limit.TRANSFER:
        answer = "No rank holds up the run, but the transfer of data does"
        remedy = "send less, or overlap it with work"
        grounds = f"a model predicts {ideal} with an instant network, not {run}"
    else:
        answer = "No rank holds up the run"
        remedy = "look for gains in what all ranks do"
        workers = "GPUs" if summary["device_efficiency"] else "ranks"
        grounds = f"the {workers} work for {summary['parallel_efficiency']:.0%} of the run's {run}"
    return [_with_remedy(answer, remedy, causes), f"No difference in work stands out from the noise, and {grounds}."]


def _doubt(doubt: Doubt, causes: Causes, run_ms: float) -> str:
    match doubt:
        case Doubt.SEVERAL_RUNS:
            return (
                f"Check that all {causes['ranks']:,} ranks are of one run: they were not recorded at the same time, "
                "going by their clocks, and their calls do not match."
            )
        case Doubt.ANY_SOURCE if causes["is_on_demand"]:
            return "The model cannot follow work that is handed out on demand, so it predicts nothing."
        case Doubt.ANY_SOURCE:
            return (
                "Do not rely on that: a rank takes messages from whichever rank sends first, and the model keeps "
                "their recorded order."
            )
        case Doubt.OLD_CONVERSION:
            return "Release 1 converted it and left out any messages and communicators, which a new conversion keeps."
        case Doubt.UNTIMED_BURSTS:
            return "It has only the long bursts of work, so what looks like waiting may be work."
        case Doubt.UNTIMED_POLLS:
            return "It only counts the tests and probes that found nothing, so what looks like work may be waiting."
        case Doubt.UNMATCHED:
            share = max(causes["unmatched_ms"], causes["unknown_ms"]) / run_ms
            effect = "a cause may hide there" if causes["cause"] is None else "that makes the gain unsure"
            return f"The trace does not explain {share:.0%} of one rank's time, and {effect}."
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
        case Doubt.NO_WORK:
            return "The trace has next to no work. If it is SimGrid's, run it with `--cfg=smpi/host-speed:1Gf`."
        case Doubt.CUT_START:
            return "It begins with the ranks at different steps, whose work cannot be compared."
        case Doubt.FEW_ROUNDS:
            return "The work is uneven, but these rounds are too few, or scatter too much, to tell that from noise."
        case Doubt.UNSTEADY:
            return "Its lead comes and goes, as on a core that is slower for a while, so see whether it recurs."
        case Doubt.UNSEEN_THREADS:
            return "No rank stands out, but ranks have further threads, and CPU time cannot show whether those idle."
