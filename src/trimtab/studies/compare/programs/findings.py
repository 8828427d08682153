"""Whether a program got faster or slower, and why."""

from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.counts.words import BY_CHANCE, Glossary, interval, percent
from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, listing
from trimtab.studies.compare.programs.advice import MATERIAL, Move, Workload, explain_change, row_names, workloads
from trimtab.studies.compare.programs.matching import LEVEL
from trimtab.studies.compare.stored import Difference, ProgramsSummary

MOST_TOLD = 6
_METHOD = [
    "A ratio is after over before, of geometric means, with Welch's 95% interval. It is significant if that leaves "
    "out 1. Among many comparisons some are so by chance. A finding reports a change only if it stands out once "
    "their number is allowed for, by Holm's rule.",
    "Time = instructions x cycles CPI (core cycles per instruction) / clock / busy CPUs. A faster clock itself raises "
    "the cycles CPI of code that waits for memory.",
]
_ONE_SITTING = (
    "The intervals know only how runs differ within a result. Whatever else changed on the host between two results "
    "counts as a change; to allow for that, measure each several times in turns, and compare them as groups."
)


def programs_section(result: Result, summary: ProgramsSummary) -> Findings:
    changes = result.tables["changes"]
    unmatched = result.tables.get("unmatched")
    whole = pd.concat([changes, unmatched])
    found = workloads(changes, summary["labels"], whole)
    glossary = Glossary()
    sentences = [_overview(found, summary["before"], glossary)] if len(found) > 1 else []
    sentences += [_workload(workload, summary["before"], glossary) for workload in found[:MOST_TOLD]]
    if len(found) > MOST_TOLD:
        sentences.append(f"changes.csv has the other {len(found) - MOST_TOLD:,}.")
    sentences += [_difference(difference, summary["before"]) for difference in summary["differences"]]
    if unmatched is not None:
        sentences[0] += " Some workloads are on one side only, and are not compared."
        sentences += _unmatched_sentences(unmatched.assign(name=row_names(unmatched, summary["labels"], whole)))
    table = _changes_page_table(changes.assign(workload=row_names(changes, summary["labels"], whole)))
    caveats = [] if summary["repeats_are_results"] else [_ONE_SITTING]
    return Findings("Before and after", sentences, {"After over before": table}, list(_METHOD), caveats)


def _overview(found: Sequence[Workload], before: str, glossary: Glossary) -> str:
    after = listing(list(dict.fromkeys(workload.result for workload in found)))
    names: dict[str, list[str]] = {}
    for workload in found:
        names.setdefault(_standing(workload), []).append(workload.name)
    clauses = [f"{standing} {len(among):,} ({_semicolon_list(among)})" for standing, among in names.items()]
    advice = "more repeats may find a change"
    if found[0].changed:
        largest = _moved(found[0].changed[0], found[0], glossary)
        advice = f"start with the largest change, in {found[0].name}: {largest}"
    return (
        f"Of {count(len(found), 'comparison')} of {after} with {before}, {listing(clauses, len(clauses))}; {advice}. "
        "A change counts only at 95% confidence over all of them."
    )


def _semicolon_list(names: Sequence[str]) -> str:
    """List names with semicolons, since a name may hold commas."""
    more = [f"{len(names) - MOST_TOLD:,} more"] if len(names) > MOST_TOLD else []
    return "; ".join([*names[:MOST_TOLD], *more])


def _standing(workload: Workload) -> str:
    if not workload.has_interval:
        return "there are too few repeats to tell in"
    if not workload.changed:
        return "no change is shown in"
    first = workload.changed[0]
    return f"{first.metric.words} {'rises' if first.ratio.value > 1 else 'falls'} in"


def _workload(workload: Workload, before: str, glossary: Glossary) -> str:
    first = workload.outcomes[0]
    if not workload.has_interval:
        return (
            f"Whether {workload.name} differs between {before} and {workload.result} cannot be told, since one repeat "
            "gives no interval; measure each at least three times. "
            f"In these runs {first.metric.words} differs by {percent(first.ratio.value)}, which may be noise."
        )
    if first.stands_out and first.metric.role == "time":
        return _changed_time(workload, before, glossary)
    if workload.changed:
        sentences = _changed_outcome(workload, before)
    else:
        sentences = [
            f"No change is shown for {workload.name} from {before} to {workload.result}; "
            "to find a smaller one, measure more repeats.",
            _unchanged(first),
        ]
    parts = [part for part in workload.with_role("part") if part.stands_out]
    return " ".join([*sentences, *_also([*workload.changed[1:], *parts], workload, glossary)])


def _changed_time(workload: Workload, before: str, glossary: Glossary) -> str:
    time, *others = workload.changed
    is_slower = time.ratio.value > 1
    direction = "slower" if is_slower else "faster"
    faster = before if is_slower else workload.result
    answer = (
        f"{workload.name} is {direction} in {workload.result} than in {before}, so prefer {faster} for speed: "
        f"{_moved(time, workload, glossary)}."
    )
    return " ".join([answer, *_why(time, workload, glossary), *_also(others, workload, glossary)])


def _changed_outcome(workload: Workload, before: str) -> list[str]:
    """Tell of a changed outcome such as latency, where time itself shows no change."""
    lead = workload.changed[0]
    direction = "higher" if lead.ratio.value > 1 else "lower"
    sentences = [
        f"{workload.name} has {direction} {lead.metric.words} in {workload.result} than in {before}: "
        f"{percent(lead.ratio.value)} ({interval(lead.ratio)})."
    ]
    first = workload.outcomes[0]
    if not first.stands_out:
        sentences.append(_unchanged(first))
    return sentences


def _unchanged(move: Move) -> str:
    chance = BY_CHANCE if move.significant else ""
    return f"For {move.metric.words} no effect is shown ({interval(move.ratio)}{chance})."


def _moved(move: Move, workload: Workload, glossary: Glossary) -> str:
    mark = f", {workload.basis}" if move.metric.from_counters and workload.basis != "counted" else ""
    return f"{glossary.term(move.metric.words)} {percent(move.ratio.value)} ({interval(move.ratio)}{mark})"


def _all_moved(moves: Sequence[Move], workload: Workload, glossary: Glossary) -> str:
    return listing([_moved(move, workload, glossary) for move in moves], len(moves))


def _also(moves: Sequence[Move], workload: Workload, glossary: Glossary) -> list[str]:
    return [f"Other measures changed: {_all_moved(moves, workload, glossary)}."] if moves else []


def _why(time: Move, workload: Workload, glossary: Glossary) -> list[str]:
    parts = workload.with_role("part")
    if not parts:
        return [
            f"Timings alone cannot tell whether instructions, {glossary.cpi('cycles')} or the clock explains it; "
            "for that, measure both on a host with hardware counters."
        ]
    why = explain_change(time, parts)
    if not why.causes:
        measured = listing([glossary.term(part.metric.words) for part in parts])
        return [f"The cause is not shown: no change in {measured} is both clear and large enough to explain it."]
    extent = "That" if why.explained >= 1 - MATERIAL else "Part of that"
    sentences = [f"{extent} is explained by {_all_moved(why.causes, workload, glossary)}."]
    if why.against:
        sentences.append(f"Working against it: {_all_moved(why.against, workload, glossary)}.")
    return sentences


def _difference(difference: Difference, before: str) -> str:
    label = {"workload": "workload's name", LEVEL: "frequency"}.get(difference["label"], difference["label"])
    return (
        f"The {label} does not match: it is {difference['before']} in {before} and {difference['after']} in "
        f"{difference['result']}. Each has only that one, so they were compared."
    )


def _unmatched_sentences(rows: pd.DataFrame) -> list[str]:
    return [
        f"These workloads of {side} have no match in {other}, and are not compared: {_semicolon_list(list(names))}."
        for (side, other), names in rows.groupby(["only_in", "missing_from"], sort=False)["name"]
    ]


def _changes_page_table(changes: pd.DataFrame) -> pd.DataFrame:
    return columns(
        changes,
        result="Result",
        workload="Workload",
        metric="Metric",
        before="Before",
        after="After",
        ratio="Ratio",
        low="From",
        high="To",
        significant="Significant",
        stands_out="Stands out",
        basis="Basis",
    )
