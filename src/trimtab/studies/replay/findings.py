"""Which balancer, how often, with how many migrations."""

from collections.abc import Collection

import pandas as pd

from trimtab.analysis.placements.known_totals import best_known, known_totals
from trimtab.analysis.placements.words import BOUND, KNOWN_LOADS, TERMS, cost_model, known_table
from trimtab.analysis.replay.notes import how_often, name_of, objects_allowed
from trimtab.analysis.replay.summary import SETTING, CostBasis, Evidence, ReplaySummary, Total, labels_of, summary_of
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import AUTO
from trimtab.model.result import Result
from trimtab.report.marks import REPLAYED, broken
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, listing, number
from trimtab.studies.replay import advice, price_words
from trimtab.studies.replay.cost_findings import cost_sentences, known_loads_sentences
from trimtab.studies.replay.evidence_findings import HELD_OUT, how_sure, no_gain_shown


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    totals = result.tables["totals"]
    gaining = advice.gaining_setting(summary)
    sentences = _recommendation(gaining, totals, summary)
    sentences += price_words.on_the_fit(result.tables.get("costs"), summary["unit"])
    sentences += cost_sentences(result, gaining or advice.needed_for_memory(summary))
    if "known_loads" in result.tables:
        sentences += known_loads_sentences(best_known(result.tables["known_loads"]), summary)
    sentences += _predictability(result.tables["persistence"])
    return Findings(
        "Load-balancing replay",
        sentences,
        _page_tables(result.tables, summary["unit"], summary["memory_unit"]),
        _method(summary),
        _caveats(totals, summary),
        _numbers(summary["recommended"]) | _interval(gaining, summary["evidence"]),
    )


def _recommendation(gaining: Total | None, totals: pd.DataFrame, summary: ReplaySummary) -> list[str]:
    if summary["phases"] == 1:
        return [
            "The trace has one phase (time step), so a replay has no later one to test a balancer on; "
            "record more, or use `trimtab balance` to place the objects of this one."
        ]
    if not summary["unbalanced_total"]:
        return ["The trace holds no load, so there is nothing to balance."]
    if summary["no_object_recurs"]:
        return [
            "The replay cannot tell whether to balance, so record the trace again with object ids that stay the same. "
            "In this one no object recurs from one phase (time step) to the next, so no placement carries forward."
        ]
    ceiling = []
    if (greatest := advice.greatest_speedup(totals, summary)) is not None:
        ceiling = [f"Even perfect balance after the first phase would give a speed-up of only {greatest:.2f}."]
    if gaining is None:
        return [" ".join([_without_gain(totals, summary), *ceiling])]
    sentences = [" ".join([_use(gaining, summary), *price_words.on_the_cost(gaining, summary)])]
    sentences[0] += f" {how_sure(summary['evidence'])}"
    break_even = advice.break_even(totals, gaining, summary["step_cost"])
    if limits_of_the_gain := [*ceiling, *_break_even(break_even, summary["unit"])]:
        sentences.append(" ".join(limits_of_the_gain))
    if summary["is_cluster"]:
        sentences.append(_memory(gaining, summary["memory_unit"]))
    elif charm := advice.gaining_in_charm(summary):
        sentences.append(_in_charm(charm, gaining, summary))
    return sentences


def _without_gain(totals: pd.DataFrame, summary: ReplaySummary) -> str:
    if needed := advice.needed_for_memory(summary):
        return (
            f"Use {_explained(needed, summary)}, to stay within the memory limit, which a run with no balancing "
            f"breaks. In a model that takes {count(needed['migrations'], 'move')}, and no gain in time is shown. "
            f"{how_sure(summary['evidence'])}"
        )
    recommended = summary["recommended"]
    if recommended and not recommended["within_memory"]:
        return (
            "No setting can be recommended, so give the processors more memory, unless you have yet to try trim "
            "with no limit on moves. In a model, each usable setting breaks the memory limit in some phase "
            "(time step), as does a run with no balancing."
        )
    if evidence := advice.unproven(summary):
        return no_gain_shown(evidence)
    if risky := advice.too_risky(totals, summary):
        return price_words.measure_first(risky, summary)
    has_limit = recommended and pd.notna(recommended["memory_excess"])
    limits = "the moves allowed and the memory limit" if has_limit else "the moves allowed"
    return (
        f"Do not balance with these settings: in a model of the trace's {summary['phases']:,} phases (time steps), "
        f"none that keeps to {limits} beats leaving the objects where they start."
    )


def _explained(setting: Total, summary: ReplaySummary) -> str:
    """Name a setting for the first sentence, whose reader knows neither phases nor budgets yet."""
    phase = "time step" if setting["period"] == 1 else "time steps"
    if summary["phase_spacing"] > 1:
        phase += f"; the trace has one in {summary['phase_spacing']}"
    if setting["strategy"] == AUTO:
        words = f"{AUTO}, which decides after each phase ({phase}) whether to balance"
    else:
        words = f"{setting['strategy']} {how_often(setting['period'])} ({phase})"
    if setting["budget"] == UNLIMITED:
        return words
    allowed = objects_allowed(setting["budget"])
    if setting["within_budget"]:
        return f"{words}, moving at most {allowed} each time"
    return f"{words}, though at times it moves more than the {allowed} allowed"


def _use(best: Total, summary: ReplaySummary) -> str:
    unit = summary["unit"]
    if summary["is_cluster"]:
        effect = (
            f"that the busiest machine carries {number(best['total_load'] / summary['phases'])} cores of load "
            f"on average in place of {number(summary['unbalanced_total'] / summary['phases'])}, "
            f"a factor of {best['speedup']:.2f}"
        )
    else:
        effect = (
            f"{number(best['total_time'])} {unit} in place of {number(summary['unbalanced_total'])} {unit} "
            f"with no balancing, a speed-up of {best['speedup']:.2f}"
        )
    price = f"{count(best['migrations'], 'move')} in all"
    if summary["cost_basis"] == CostBasis.UNKNOWN:
        price += ", before what they cost"
    elif best["total_time"] == best["total_max_time"]:
        price += ", taken as free"
    return f"Use {_explained(best, summary)}: a model predicts {effect}, for {price}."


def _break_even(break_even: advice.BreakEven | None, unit: str) -> list[str]:
    if break_even is None:
        return []
    return [
        f"Once a move costs over {number(break_even.migration_cost)} {unit}, "
        f"{name_of(break_even.setting)} is better, with {count(break_even.setting['migrations'], 'move')} in all."
    ]


def _memory(best: Total, memory_unit: str) -> str:
    return (
        f"The memory that the recommended setting moves comes to {number(best['memory_moved'])} {memory_unit}, "
        f"and it pushes {count(best['over_capacity'] or 0, 'machine')} past capacity in its worst phase."
    )


def _in_charm(best: Total, recommended: Total, summary: ReplaySummary) -> str:
    sentence = f"In Charm++, call AtSync {how_often(best['period'])} and run with {best['charm_options']}."
    if labels_of(best) != labels_of(recommended):
        breach = "" if best["within_budget"] else ", which it breaks"
        sentence = (
            f"The best of Charm++'s own balancers is {name_of(best)}{breach}: a speed-up of {best['speedup']:.2f} "
            f"for {count(best['migrations'], 'move')}. {sentence}"
        )
    if advice.has_fewer_candidates(best["strategy"], summary):
        sentence += (
            f" It may gain less there: that balancer tries several placements and keeps the best, "
            f"{summary['candidates']} here but only {summary['pes']} in a job on {summary['pes']} processors."
        )
    return sentence


def _predictability(persistence: pd.DataFrame) -> list[str]:
    correlations = persistence["correlation"].dropna()
    if correlations.empty:
        return []
    median = correlations.median()
    sentence = (
        f"An object's load in one phase predicts the next with a median correlation of {median:.2f}, "
        "where 1 is perfect."
    )
    if median < advice.WEAK_CORRELATION:
        sentence += " That is weak, so a balancer has little to go on."
    return [sentence]


def _page_tables(tables: dict[str, pd.DataFrame], unit: str, memory_unit: str) -> dict[str, pd.DataFrame]:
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
        **({} if totals["total_time_high"].equals(totals["total_time"]) else {"total_time_high": "At most"}),
        break_even_s=f"Pays up to ({unit} a move)",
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
        shown["Known loads"] = known_table(known_totals(tables["known_loads"]), unit, memory_unit)
    return shown


def _method(summary: ReplaySummary) -> list[str]:
    costs = cost_model(summary["byte_cost"], summary["homing_cost"], summary["unit"])
    return [
        f"{TERMS} A setting is a balancer (strategy), a budget, and a period: the phases between two balancings.",
        f"{count(summary['phases'], 'phase')} of up to {summary['objects']:,} objects on {summary['pes']:,} PEs. "
        "The replay is causal, that is, it never looks ahead: the first phase runs as recorded, "
        "and each placement is decided on the phases so far and scored on those after them.",
        "A phase takes as long as its slowest processor. The total is the sum of the phases, "
        f"plus {price_words.charged(summary)}. {BOUND}",
        *costs,
        *([HELD_OUT] if summary["evidence"] else []),
        KNOWN_LOADS,
    ]


def _caveats(totals: pd.DataFrame, summary: ReplaySummary) -> list[str]:
    messages = "cost only their bytes" if summary["byte_cost"] else "cost nothing"
    caveats = [f"A replay is a model: loads are taken not to depend on placement, and messages {messages}."]
    if summary["cost_basis"] == CostBasis.UNKNOWN:
        caveats.append("The totals and speed-ups are before what moves cost, which is unknown, so a run gains less.")
    elif not (summary["migration_cost"] or summary["migration_byte_cost"] or summary["step_cost"]):
        caveats.append("Moving an object is free here; set migration_cost to charge for it.")
    if any(advice.has_fewer_candidates(name, summary) for name in totals["strategy"]):
        caveats.append(
            f"greedy-refine chose among {summary['candidates']} candidate placements, but a real job on "
            f"{summary['pes']} processors tries only {summary['pes']}; "
            f"to model that, give --candidates {summary['pes']}."
        )
    return caveats


def _numbers(best: Total | None) -> dict[str, object]:
    if best is None:
        return {}
    return {
        "strategy": best["strategy"],
        "period": best["period"],
        "budget": best["budget"] if best["within_budget"] else broken(best["budget"]),
        "total-time": best["total_time"],
        "speedup": best["speedup"],
        "migrations": best["migrations"],
        **({"break-even": best["break_even_s"]} if pd.notna(best["break_even_s"]) else {}),
    }


def _interval(gaining: Total | None, evidence: Evidence | None) -> dict[str, object]:
    if gaining is None or evidence is None:
        return {}
    return {"speedup-low": evidence["speedup_low"], "speedup-high": evidence["speedup_high"]}


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    over_budget = rows.loc[rows["within_budget"].eq(False), "strategy"].unique() if "within_budget" in rows else []
    found = [REPLAYED, f"Over budget: {listing(list(over_budget))}"] if len(over_budget) else [REPLAYED]
    is_before_costs = result.summary.get("cost_basis") == CostBasis.UNKNOWN and {"speedup", "total_time"} & set(rows)
    return [*found, "Before the cost of moves"] if is_before_costs else found


def settings(result: Result, table: str) -> list[str]:
    return [*SETTING, "series"]
