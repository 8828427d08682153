"""Which CPI to trust."""

from typing import Any

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.cpi.names import group_names
from trimtab.studies.cpi.slopes import STEADY, level_of

HEADING = "Cycles CPI against ref-cycles CPI"
MOST_NAMED = 8
"""With more groups than this, a finding sums them up."""
_VERDICTS = {
    "cycles": "cycles CPI holds steady for",
    "ref-cycles": "ref-cycles CPI holds steady for",
    "neither": "neither holds steady, so compare at one frequency only, for",
    "undecided": "the runs are too few or too noisy to decide for",
}
_CPI_NAMES = {"cpi": "cycles CPI", "ref_cpi": "ref-cycles CPI"}
_TABLES = {
    "slopes": (
        "Verdicts",
        {
            "verdict": "Use",
            "cpi_slope": "Cycles slope",
            "cpi_slope_margin": "±",
            "ref_cpi_slope": "Ref-cycles slope",
            "core_cpi": "Core CPI",
            "stall_ns": "Stall (ns)",
            "fit_residual": "Residual",
        },
    ),
    "levels": (
        "Means at each level",
        {
            "clock_level": "Level",
            "runs": "Runs",
            "achieved_ghz": "GHz",
            "cpi": "Cycles CPI",
            "cpi_margin": "± cycles",
            "ref_cpi": "Ref-cycles CPI",
            "ref_cpi_margin": "± ref",
            "mips": "MIPS",
            "latency_p99_ms": "p99 (ms)",
            "cpu_utilization": "CPU use",
            "ref_utilization": "By ref-cycles",
        },
    ),
    "interference": (
        "Disturbed / quiet",
        {
            "clock_level": "Level",
            "slowdown": "Time",
            "ghz_ratio": "Clock",
            "cpi_ratio": "Cycles CPI",
            "ref_cpi_ratio": "Ref-cycles CPI",
            "hidden_from_ghz": "Looks quiet at (GHz)",
        },
    ),
    "detector": (
        "CPI2 detector",
        {
            "metric": "Metric",
            "false_alarms": "False alarms",
            "clock_changes": "Clock changes",
            "missed": "Missed",
            "interfered": "Interfered",
            "too_short": "Too short to judge",
            "antagonist_score": "Antagonist score",
        },
    ),
    "tracking": (
        "Rank correlation with performance",
        {"outcome": "Outcome", "cpi_correlation": "Cycles CPI", "ref_cpi_correlation": "Ref-cycles CPI"},
    ),
    "timings": (
        "Mean duration",
        {"clock_level": "Level", "runs": "Runs", "elapsed_s": "Elapsed (s)", "elapsed_margin_s": "±"},
    ),
}


def findings(result: Result) -> Section:
    if not result.tables:
        return Section(HEADING, ["No CPI was measured. " + " ".join(result.notes)])
    keys, runs = result.summary["by"], result.tables["runs"]
    named = {name: table.assign(group=group_names(table, keys, runs)) for name, table in result.tables.items()}
    sentences = [*_answer(named), *_timings(named), *_experiments(named), *_invalid(runs)]
    slopes = named["slopes"].dropna(subset="cpi_slope")
    numbers = {f"{row.group}/cpi-slope": _labelled(row.cpi_slope, row.basis) for row in slopes.itertuples()}
    for row in named["levels"].itertuples():
        numbers |= {
            f"{row.group}/{row.clock_level}/{name.replace('_', '-')}": _labelled(getattr(row, name), row.basis)
            for name in _CPI_NAMES
        }
    return Section(
        HEADING,
        sentences,
        _tables(named),
        _method(result),
        numbers=numbers | {"runs": len(runs), "valid-runs": int(runs["valid"].sum())},
    )


def _labelled(value: float, basis: str) -> str:
    return number(value) + (f" ({basis})" if basis != "counted" and pd.notna(value) else "")


def _answer(tables: dict[str, pd.DataFrame]) -> list[str]:
    verdicts, levels, slopes = tables["verdicts"], tables["levels"], tables["slopes"].dropna(subset="cpi_slope")
    decided = verdicts[verdicts["verdict"] != "none"] if len(verdicts) else verdicts
    if len(decided):
        clauses = [
            f"{words} {listing(names) if len(decided) <= 8 else f'{len(names)} of {len(decided)} groups'}"
            for verdict, words in _VERDICTS.items()
            if (
                names := decided["group"][decided["verdict"] == verdict]
                .str.replace(", (.*)", r" (\1)", regex=True)
                .to_list()
            )
        ]
        steadier = decided["steadier"] == "cycles"
        lean = f" Cycles CPI is the steadier in {steadier.sum()} and ref-cycles CPI in {(~steadier).sum()}." * (
            len(decided) > 8
        )
        ends = decided.sort_values("stall_share").iloc[[0, -1]].drop_duplicates("group")
        return [
            f"{_advice(set(decided['verdict']))} When only the clock changes, {'; '.join(clauses)}.{lean}",
            *_trends(decided),
            *(f"{row.group}: {row.evidence}" for row in ends.itertuples()),
        ]
    if levels.empty:
        return _without_levels(tables)
    low, high = levels.loc[levels["cpi"].idxmin()], levels.loc[levels["cpi"].idxmax()]
    spread = f"cycles CPI runs from {number(low['cpi'])} ({low['group']}) to {number(high['cpi'])} ({high['group']})"
    if "counted" not in set(levels["basis"]):
        return [f"These CPIs are estimates, not counts, and cannot settle which CPI is better. Estimated {spread}."]
    if len(slopes):
        steadier = f"cycles CPI is the steadier in {(slopes['cpi_slope'] < 0.5).sum()} of {count(len(slopes), 'group')}"
        extent = f"slopes from {slopes['cpi_slope'].min():.2f} to {slopes['cpi_slope'].max():.2f}"
        return [
            f"No verdict: too few runs had their frequency verified by counters. Taken as they are, {steadier}, with "
            f"{extent}."
        ]
    no_verdict = "There is no verdict on which CPI to watch, since no workload ran at several verified frequencies."
    if len(levels) > MOST_NAMED:
        return [f"{no_verdict} Counted {spread}."]
    runs = tables["runs"]
    return [*(_level_sentence(row, runs[runs["group"] == row.group]) for row in levels.itertuples()), no_verdict]


def _level_sentence(level: Any, runs: pd.DataFrame) -> str:
    margin = "" if pd.isna(level.cpi_margin) else f" ± {level.cpi_margin:.3f}"
    if runs["verified"][level_of(runs) == level.clock_level].any():
        clock = f"at a verified {level.achieved_ghz:.2f} GHz"
    elif pd.notna(level.achieved_ghz):
        clock = f"at a mean of {level.achieved_ghz:.2f} GHz"
    else:
        clock = "at a frequency that could not be checked"
    reference = "" if pd.isna(level.ref_cpi) else f" Its ref-cycles CPI is {level.ref_cpi:.3f}."
    basis = "" if level.basis == "counted" else f", {level.basis}"
    return (
        f"{level.group} has a cycles CPI of {level.cpi:.3f}{margin} {clock} "
        f"({count(level.runs, 'run')}{basis}).{reference}"
    )


def _without_levels(tables: dict[str, pd.DataFrame]) -> list[str]:
    if "multiplexing" in tables:
        return []  # that experiment's own finding is the answer
    if "timings" in tables:
        return ["There is no CPI, since this host counted no cycles; the runs were only timed."]
    return ["No run gave a CPI. The caveats say why."]


def _timings(tables: dict[str, pd.DataFrame]) -> list[str]:
    sentences = []
    for row in tables["timings"].head(MOST_NAMED).itertuples() if "timings" in tables else ():
        margin = "" if pd.isna(row.elapsed_margin_s) else f" ± {duration(1e3 * row.elapsed_margin_s)}"
        level = "" if row.clock_level == "unpinned" else f" at level {row.clock_level}"
        sentences.append(
            f"{row.group} takes {duration(1e3 * row.elapsed_s)}{margin}{level} ({count(row.runs, 'run')})."
        )
    return sentences


def _trends(verdicts: pd.DataFrame) -> list[str]:
    """Numeric labels, such as threads, with which the stall share clearly moves."""
    sentences = []
    for label in verdicts.columns[: verdicts.columns.get_loc("basis")]:
        values = pd.to_numeric(verdicts[label], errors="coerce")
        if len(verdicts) >= 8 and values.notna().all() and values.nunique() > 1:
            correlation = values.corr(verdicts["stall_share"], method="spearman")
            if abs(correlation) >= 0.5:
                low, high = ("cycles", "ref-cycles") if correlation > 0 else ("ref-cycles", "cycles")
                sentences.append(
                    f"The choice follows {label}: low values favour {low} CPI and high ones {high} CPI "
                    f"(rank correlation {correlation:.2f} with the stall share)."
                )
    return sentences


def _advice(verdicts: set[str]) -> str:
    settled = verdicts - {"undecided"}
    if settled in ({"cycles"}, {"ref-cycles"}):
        return f"Watch {min(settled)} CPI."
    return "Neither CPI is safe for all of these workloads." if settled else "There is no verdict yet."


def _invalid(runs: pd.DataFrame) -> list[str]:
    reasons = runs["reason"][~runs["valid"]].str.partition(":")[0].value_counts() if not runs["valid"].all() else {}
    causes = ", ".join(f"{reason} ({times:,})" for reason, times in reasons.items())
    return [f"{(~runs['valid']).sum():,} of {count(len(runs), 'run')} are invalid: {causes}."] if causes else []


def _experiments(tables: dict[str, pd.DataFrame]) -> list[str]:
    sentences = []
    if (table := tables.get("interference")) is not None and table["slowdown"].notna().any():
        worst = table.loc[table["slowdown"].idxmax()]
        sentences.append(
            f"The antagonist costs {worst['group']} most: {worst['slowdown'] - 1:+.0%} time per instruction "
            f"({worst['basis']})."
        )
        for row in table.dropna(subset="hidden_from_ghz").nlargest(1, "slowdown").itertuples():
            sentences.append(
                f"A higher clock hides it: disturbed at level {row.clock_level}, {row.group} is {row.slowdown - 1:.0%} "
                "slower, "
                f"yet its ref-cycles CPI is no worse than when quiet at {row.hidden_from_ghz:.2f} GHz."
            )
    for metric, rows in tables["detector"].groupby("metric") if "detector" in tables else ():
        sums = rows[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
        if not sums["clock_changes"] and not sums["interfered"]:
            continue  # the detector had nothing to find
        sentences.append(
            f"With {_CPI_NAMES[metric]}, CPI2 raised false alarms in {sums['false_alarms']} of "
            f"{sums['clock_changes']} runs "
            f"where only the clock changed, and missed {sums['missed']} of {sums['interfered']} runs with interference."
        )
    if (table := tables.get("multiplexing")) is not None:
        errors = ", ".join(f"{error:.1%} {name}" for name, error in table.groupby("events")["max_error"].max().items())
        sentences.append(f"With counters overbooked, the worst error of cycles CPI was: {errors}.")
    return sentences


def _tables(named: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    tables = dict(named)
    if len(named["slopes"]):
        tables["slopes"] = named["slopes"].merge(named["verdicts"][["group", "verdict"]]).dropna(subset="cpi_slope")
    return {
        title: columns(tables[name].sort_values("group", kind="stable"), group="Group", **headings, basis="Basis")
        for name, (title, headings) in _TABLES.items()
        if len(tables.get(name, ()))
    }


def _method(result: Result) -> list[str]:
    method = [
        "Time = core cycles / frequency + stall time. Ref-cycles count that time and cycles count time x frequency, "
        "so the slope of log cycles CPI on log frequency is the stall share, and the slope of ref-cycles CPI is 1 "
        "lower.",
        f"A CPI holds steady if the clock alone moves it by at most {STEADY:.0%} over the verified range. ± is a 95% "
        "interval.",
    ]
    for plan in result.summary.get("campaigns", []):
        host, how = plan["host"], plan["method"]
        events = ", ".join(how["hardware_events"])
        counting = {
            "counted": f"perf counted {events} as one group; the reference is {how['ref_source']}",
            "estimated": "instructions are valgrind's, cycles are CPU time x a probed clock rate, and ref-cycles "
            "are CPU time x the TSC rate, so both CPIs are one quantity under two scales",
            "timed": "runs were only timed",
        }
        method.append(
            f"On {host['name']} ({host['cpu_model']}), CPU {host['cpu']}, in shuffled order: {counting[how['basis']]}."
        )
    if "projected" in result.tables:
        method.append(
            "Projected curves take the time of a twin that fits in cache as the part that scales with the clock."
        )
    return method
