"""Which balancer, how often, with how many migrations."""

from typing import Any

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.balance.findings import BOUND, KNOWN_LOADS, known_sentence, known_table, known_totals
from trimtab.studies.replay.totals import describe


def findings(result: Result) -> Section:
    summary, totals, unit = result.summary, result.tables["totals"], result.summary["unit"]
    sentences = _recommendation(result) if summary["phases"] > 1 else []
    tables = {
        "Causal replay": columns(
            totals.sort_values("total_time", kind="stable"),
            strategy="Strategy",
            period="Period",
            budget="Budget",
            total_time=f"Total ({unit})",
            speedup="Speed-up",
            total_bound=f"Bound ({unit})",
            migrations="Migrations",
            within_budget="In budget",
            crossing_bytes="Bytes across PEs",
            **({"memory_moved": "Memory moved"} if totals["memory_moved"].any() else {}),
            over_capacity="Most PEs past capacity",
        )
    }
    if "known_loads" in result.tables:
        known = known_totals(result.tables["known_loads"], ["strategy", "budget"])
        sound = known[known["within_budget"]] if known["within_budget"].any() else known
        best = sound.sort_values(["max_load", "migrations"]).iloc[0]
        sentences.append(known_sentence(best["strategy"], best, unit))
        tables["Known loads"] = known_table(known, unit)
    correlation = result.tables["persistence"]["correlation"].dropna()
    if len(correlation):
        weak = " That is weak, so a causal balancer has little to go on." * bool(correlation.median() < 0.5)
        sentences.append(
            f"One phase's loads predict the next with a median correlation of {correlation.median():.2f}.{weak}"
        )
    method = [
        f"{count(summary['phases'], 'phase')} of up to {summary['objects']:,} objects on {summary['pes']:,} PEs. The "
        "replay is causal: "
        "the first phase runs as recorded, and each placement is decided on one phase and scored on those after it.",
        f"The total is the sum of the phases' maximum loads, plus {summary['migration_cost']:g} {unit} for each "
        f"migration. {BOUND}",
        KNOWN_LOADS,
    ]
    caveats = ["A replay is a model: loads are taken not to depend on placement, and messages cost nothing."]
    caveats += ["Migrations are free here; set migration_cost to charge for them."] * (not summary["migration_cost"])
    if "greedy-refine" in set(totals["strategy"]) and summary["pes"] < summary["candidates"]:
        caveats.append(
            f"greedy-refine chose among {summary['candidates']} candidates, but a live job on {summary['pes']} PEs "
            f"has only {summary['pes']}; set candidates to match."
        )
    numbers = {
        name.replace("_", "-"): value
        for name, value in (summary["recommended"] or {}).items()
        if name in ("strategy", "period", "budget", "speedup", "migrations", "total_time")
    }
    return Section(
        "Load-balancing replay",
        sentences or ["The trace has one phase, so there is nothing to replay."],
        tables,
        method,
        caveats,
        numbers,
    )


def _setting(row: dict[str, Any]) -> str:
    return describe(row["strategy"], row["period"], row["budget"]) + (
        "" if row["within_budget"] else ", which it breaks"
    )


def _recommendation(result: Result) -> list[str]:
    summary, totals = result.summary, result.tables["totals"]
    best, before, unit = summary["recommended"], summary["unbalanced_total"], summary["unit"]
    if not before:
        return ["The trace holds no load."]
    bound = totals["total_bound"][totals["strategy"] != "recorded"].min()
    ceiling = "" if pd.isna(bound) else f" No balancer could exceed {before / bound:.2f}."
    if best is None or best["strategy"] == "none" or best["speedup"] <= 1:
        return [f"Do not balance with these settings: none that keeps its budget beats the first placement.{ceiling}"]
    gain = f"{number(best['total_time'])} {unit} in place of {number(before)} with no balancing, a speed-up"
    if unit == "cores":
        after, recorded = (number(total / summary["phases"]) for total in (best["total_load"], before))
        gain = f"the busiest machine carries {after} cores on average in place of {recorded}, a factor"
    spacing = f" (the trace has one phase in {summary['phase_spacing']})" * (summary["phase_spacing"] > 1)
    free = "" if summary["migration_cost"] else ", taken as free"
    answer = (
        f"Use {_setting(best)}{spacing}: {gain} of {best['speedup']:.2f}, for "
        f"{count(best['migrations'], 'migration')}{free}."
    )
    return [answer + _thriftier(result) + ceiling, *(_memory(summary) if unit == "cores" else _in_charm(summary))]


def _thriftier(result: Result) -> str:
    """The setting that takes the lead first as migrations get dearer."""
    totals, best = result.tables["totals"], result.summary["recommended"]
    sound = totals["within_budget"] & (totals["stranded"] == 0) & ~totals["strategy"].isin(["none", "recorded"])
    fewer = totals[sound & (totals["migrations"] < best["migrations"]) & (totals["total_load"] > best["total_load"])]
    if fewer.empty:
        return ""
    break_even = (fewer["total_load"] - best["total_load"]) / (best["migrations"] - fewer["migrations"])
    other = fewer.loc[break_even.idxmin()]
    return (
        f" Once a migration costs over {number(break_even.min())} {result.summary['unit']}, {_setting(other)} is "
        "better, "
        f"with {other['migrations']:,}."
    )


def _memory(summary: dict[str, Any]) -> list[str]:
    best = summary["recommended"]
    return [
        f"The memory that it moves comes to {number(best['memory_moved'])} {summary['memory_unit']}, and it pushes "
        f"{count(best['over_capacity'] or 0, 'machine')} past capacity in its worst window."
    ]


def _in_charm(summary: dict[str, Any]) -> list[str]:
    charm = summary["recommended_charm"]
    if not summary["may_be_charm"] or not charm or charm["speedup"] <= 1:
        return []
    lead = "In Charm++ that is"
    if charm != summary["recommended"]:
        gain = f"for a speed-up of {charm['speedup']:.2f} with {count(charm['migrations'], 'migration')}"
        lead = f"Of Charm++'s own balancers, use {_setting(charm)}, {gain}:"
    fewer = charm["strategy"] == "greedy-refine" and summary["pes"] < summary["candidates"]
    caveat = f" A live job on {summary['pes']} PEs has only {summary['pes']} of the candidates replayed here." * fewer
    return [f"{lead} {charm['charm_options']}, calling AtSync at that period.{caveat}"]
