"""Which balancer, how often, with how many migrations."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.balance.advice import known_totals
from trimtab.studies.balance.findings import BOUND, KNOWN_LOADS, cost_model, known_table
from trimtab.studies.replay.advice import Advice, BreakEven, Gain, InCharm, Predictability, advise
from trimtab.studies.replay.cost_findings import cost_sentences, known_loads_sentences
from trimtab.studies.replay.evidence_findings import HELD_OUT, how_sure, no_gain_shown
from trimtab.studies.replay.notes import describe
from trimtab.studies.replay.summary import Evidence, Summary, Total, summary_of


def findings(result: Result) -> Section:
    summary = summary_of(result)
    advice = advise(result)
    sentences = _recommendation(advice, summary) if summary["phases"] > 1 else []
    sentences += cost_sentences(result, advice.gain.setting if advice.gain else advice.needed_for_memory)
    if advice.known_loads:
        sentences += known_loads_sentences(advice.known_loads, summary)
    if advice.predictability:
        sentences.append(_predictability(advice.predictability))
    return Section(
        "Load-balancing replay",
        sentences or ["The trace has one phase, so there is nothing to replay."],
        _page_tables(result.tables, summary["unit"]),
        _method(summary),
        _caveats(advice, summary),
        _numbers(summary["recommended"]) | _interval(advice, summary["evidence"]),
    )


def _recommendation(advice: Advice, summary: Summary) -> list[str]:
    if not summary["unbalanced_total"]:
        return ["The trace holds no load."]
    if advice.no_object_recurs:
        return [
            "The replay cannot tell whether to balance: no object recurs from one phase to the next, so no placement "
            "carries forward. If the objects do live on, record the trace with ids that stay the same."
        ]
    gain = advice.gain
    ceiling = ""
    if advice.greatest_speedup is not None:
        ceiling = f" Even perfect balance would give a speed-up of only {advice.greatest_speedup:.2f}."
    if gain is None:
        return [_without_gain(advice, summary) + ceiling]
    answer = f"{_use(gain, summary)} {how_sure(summary['evidence'])}"
    if gain.break_even:
        answer += " " + _break_even(gain.break_even, summary["unit"])
    sentences = [answer + ceiling]
    if summary["is_cluster"]:
        sentences.append(_memory(gain.setting, summary["memory_unit"]))
    elif gain.in_charm:
        sentences.append(_in_charm(gain.in_charm, summary["pes"]))
    return sentences


def _without_gain(advice: Advice, summary: Summary) -> str:
    if needed := advice.needed_for_memory:
        return (
            f"Use {_setting(needed)} to stay within the memory limit, which the first placement breaks. "
            f"It takes {count(needed['migrations'], 'migration')}, and no gain in time is shown. "
            f"{how_sure(summary['evidence'])}"
        )
    if advice.nothing_fits:
        return (
            "No setting can be recommended: none keeps the memory limit in every phase, and nor does the first "
            "placement. Give the PEs more memory, or try trim or auto with a larger budget."
        )
    if advice.unproven:
        return no_gain_shown(advice.unproven)
    has_limit = summary["recommended"] and pd.notna(summary["recommended"].get("memory_excess"))
    limits = "its budget and the memory limit" if has_limit else "its budget"
    return f"Do not balance with these settings: none that keeps {limits} beats the first placement."


def _setting(total: Total) -> str:
    words = describe(total["strategy"], total["period"], total["budget"])
    return words if total["within_budget"] else f"{words}, which it breaks"


def _use(gain: Gain, summary: Summary) -> str:
    best = gain.setting
    setting = _setting(best)
    if summary["phase_spacing"] > 1:
        setting += f" (the trace has one phase in {summary['phase_spacing']})"
    if summary["is_cluster"]:
        effect = (
            f"the busiest machine carries {number(gain.mean_max_load)} cores on average "
            f"in place of {number(gain.mean_max_load_unbalanced)}, a factor of {best['speedup']:.2f}"
        )
    else:
        effect = (
            f"{number(best['total_time'])} {summary['unit']} in place of {number(summary['unbalanced_total'])} "
            f"with no balancing, a speed-up of {best['speedup']:.2f}"
        )
    price = count(best["migrations"], "migration")
    if not summary["migration_cost"] and not best.get("transfer_time"):
        price += ", taken as free"
    return f"Use {setting}: {effect}, for {price}."


def _break_even(break_even: BreakEven, unit: str) -> str:
    return (
        f"Once a migration costs over {number(break_even.migration_cost)} {unit}, "
        f"{_setting(break_even.setting)} is better, with {break_even.setting['migrations']:,}."
    )


def _memory(best: Total, memory_unit: str) -> str:
    return (
        f"The memory that it moves comes to {number(best['memory_moved'])} {memory_unit}, "
        f"and it pushes {count(best['over_capacity'] or 0, 'machine')} past capacity in its worst window."
    )


def _in_charm(charm: InCharm, pes: int) -> str:
    best = charm.setting
    if charm.is_the_recommended:
        lead = "In Charm++ that is"
    else:
        lead = (
            f"Of Charm++'s own balancers, use {_setting(best)}, "
            f"for a speed-up of {best['speedup']:.2f} with {count(best['migrations'], 'migration')}:"
        )
    sentence = f"{lead} {best['charm_options']}, calling AtSync at that period."
    if charm.has_fewer_candidates:
        sentence += f" A live job on {pes} PEs has only {pes} of the candidates replayed here."
    return sentence


def _predictability(loads: Predictability) -> str:
    sentence = f"One phase's loads predict the next with a median correlation of {loads.median_correlation:.2f}."
    if loads.is_weak:
        sentence += " That is weak, so a causal balancer has little to go on."
    return sentence


def _page_tables(tables: dict[str, pd.DataFrame], unit: str) -> dict[str, pd.DataFrame]:
    totals = tables["totals"].sort_values("total_time", kind="stable")
    if not totals["memory_moved"].any():
        totals = totals.drop(columns="memory_moved")
    shown = {}
    shown["Causal replay"] = columns(
        totals,
        strategy="Strategy",
        period="Period",
        budget="Budget",
        total_time=f"Total ({unit})",
        speedup="Speed-up",
        total_bound=f"Bound ({unit})",
        migrations="Migrations",
        within_budget="In budget",
        crossing_bytes="Bytes across PEs",
        memory_moved="Memory moved",
        over_capacity="Most PEs past capacity",
        max_memory="Peak memory",
        memory_excess="Over the limit by",
    )
    if "known_loads" in tables:
        shown["Known loads"] = known_table(known_totals(tables["known_loads"]), unit)
    return shown


def _method(summary: Summary) -> list[str]:
    costs = cost_model(summary["byte_cost"], summary["homing_cost"], summary["unit"])
    moved_bytes = " and the byte cost of the object's size" if summary["byte_cost"] else ""
    return [
        f"{count(summary['phases'], 'phase')} of up to {summary['objects']:,} objects on {summary['pes']:,} PEs. "
        "The replay is causal: the first phase runs as recorded, "
        "and each placement is decided on the phases so far and scored on those after them.",
        f"The total is the sum of the phases' maximum {'times' if costs else 'loads'}, "
        f"plus {summary['migration_cost']:g} {summary['unit']} for each migration{moved_bytes}. {BOUND}",
        *costs,
        *([HELD_OUT] if summary["evidence"] else []),
        KNOWN_LOADS,
    ]


def _caveats(advice: Advice, summary: Summary) -> list[str]:
    messages = "cost only their bytes" if summary["byte_cost"] else "cost nothing"
    caveats = [f"A replay is a model: loads are taken not to depend on placement, and messages {messages}."]
    if not summary["migration_cost"]:
        beyond_bytes = ", but for the bytes that they move" if summary["byte_cost"] else ""
        caveats.append(f"Migrations are free here{beyond_bytes}; set migration_cost to charge for them.")
    if advice.replayed_too_many_candidates:
        caveats.append(
            f"greedy-refine chose among {summary['candidates']} candidates, but a live job on {summary['pes']} PEs "
            f"has only {summary['pes']}; set candidates to match."
        )
    return caveats


def _numbers(best: Total | None) -> dict[str, object]:
    if best is None:
        return {}
    return {
        "strategy": best["strategy"],
        "period": best["period"],
        "budget": best["budget"],
        "total-time": best["total_time"],
        "speedup": best["speedup"],
        "migrations": best["migrations"],
    }


def _interval(advice: Advice, evidence: Evidence | None) -> dict[str, object]:
    if advice.gain is None or evidence is None:
        return {}
    return {"speedup-low": evidence["speedup_low"], "speedup-high": evidence["speedup_high"]}
