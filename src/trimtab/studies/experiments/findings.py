"""An experiment's chapter: which variant is best, how each scales, and how far the runs can be trusted."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from trimtab.analysis.scaling.factors import FROM_A_REPLAY
from trimtab.analysis.scaling.words import PARALLEL_EFFICIENCY
from trimtab.analysis.stats.estimates import Estimate, with_ends
from trimtab.analysis.stats.means import POWER
from trimtab.analysis.stats.words import is_too_wide
from trimtab.model.result import Result
from trimtab.report.marks import without_interval_ends
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, listing, number, shortened
from trimtab.studies.experiments.best_findings import on_repeats, on_the_best
from trimtab.studies.experiments.columns import NAME, TIME
from trimtab.studies.experiments.comparisons import OVERALL
from trimtab.studies.experiments.noise_findings import on_crowding, on_invalid, on_noise, with_caution
from trimtab.studies.experiments.scaling_findings import LIMITS, on_causes, on_scaling
from trimtab.studies.experiments.stored import CampaignFacts, ExperimentSummary, cpus_of, summary_of
from trimtab.studies.experiments.words import Test, in_a_cell, mean_in_words, reaches_zero

HEADING = "Experiment"
_PREDICTIONS = {"gain_ms", *FROM_A_REPLAY}
_FACTORS = {
    "load_balance": "Load balance",
    "communication_efficiency": "Communication efficiency",
    "computation_scaling": "Computation scaling",
}
_MOST_MEASURES = 4
_LONGEST_REASON = 300
_NONE_NAMED = "none named"


def findings(result: Result) -> Findings:
    if not result.tables:
        return Findings(HEADING, [" ".join(["Nothing was measured.", *result.notes])])
    summary = summary_of(result)
    tables = result.tables
    valid = tables["runs"][tables["runs"]["valid"]]
    answers = on_the_best(tables["comparisons"], summary, ["choice"])
    if "scaling" in tables:
        answers += on_scaling(tables["scaling"], valid, summary)
    answers += on_the_best(tables["comparisons"], summary, [OVERALL, "number", "condition"])
    first, *others = answers or [_without_a_comparison(tables["variants"], valid, summary)]
    sentences = [
        with_caution(first, summary),
        *on_crowding(summary),
        *others,
        *(on_causes(tables["variants"], valid) if summary["is_recorded"] else []),
        *on_repeats(tables["comparisons"]),
        *on_noise(summary),
        *on_invalid(tables["invalid"], summary),
    ]
    page_tables = _page_tables(tables, summary)
    return Findings(HEADING, sentences, page_tables, _method(tables, summary), numbers=_numbers(tables, summary))


def _measures(summary: ExperimentSummary) -> list[str]:
    return list(dict.fromkeys([summary["objective"], TIME, *summary["metrics"]]))


def _has_a_sign(runs: pd.DataFrame, name: str) -> bool:
    return name in runs and bool((runs[name] < 0).any())


def _without_a_comparison(variants: pd.DataFrame, valid: pd.DataFrame, summary: ExperimentSummary) -> str:
    if not summary["valid"]:
        return "No run is valid, so there is no answer."
    measured = variants.dropna(subset=summary["objective"])
    if measured.empty:
        return f"No run has {summary['objective']}, so there is no answer; name a metric in maximise or minimise."
    row = measured.iloc[0]
    known = [name for name in _measures(summary) if pd.notna(row[name])][:_MOST_MEASURES]
    means = {name: mean_in_words(Estimate.from_columns(row, name), name, _has_a_sign(valid, name)) for name in known}
    figures = listing([f"{name} is {mean}" for name, mean in means.items()])
    sentence = f"In {count(row['runs'], 'run')} of {row[NAME]}, {figures}."
    if len(variants) > 1:
        sentence = f"No two measured variants differ in just one setting, so none is called best. {sentence}"
    return sentence if row["runs"] > 1 else f"{sentence} A single run gives no interval; set repeats to 5 for one."


def _cells(table: pd.DataFrame, name: str, is_hopeless: Test | None) -> list[str]:
    return [in_a_cell(Estimate(*row), is_hopeless) for row in table[with_ends([name])].to_numpy()]


def _with_cells(
    table: pd.DataFrame,
    plain: Mapping[str, str],
    estimates: Mapping[str, str],
    is_hopeless: Test,
    signed: Collection[str] = (),
) -> pd.DataFrame:
    cells = {name: _cells(table, name, None if name in signed else is_hopeless) for name in estimates if name in table}
    return columns(table.assign(**cells), **plain, **estimates)


def _page_tables(tables: Mapping[str, pd.DataFrame], summary: ExperimentSummary) -> dict[str, pd.DataFrame]:
    variants = tables["variants"]
    measures = {name: name for name in _measures(summary)[:_MOST_MEASURES]}
    comparisons = tables["comparisons"].rename(columns={"best": "ahead"})
    signed = [name for name in measures if _has_a_sign(tables["runs"], name)]
    shown = {
        "Variants": _with_cells(variants, {NAME: "Variant", "runs": "Runs"}, measures, reaches_zero, signed),
        "Comparisons": _with_cells(
            comparisons,
            {"at": "At", "ahead": "Ahead", "next_best": "Next best", "is_shown": "Shown to be best"},
            {"difference": "Difference", "ratio": "Ratio"},
            is_too_wide,
            signed=["difference"],
        ),
    }
    if "scaling" in tables:
        scaling = tables["scaling"]
        is_weak = scaling["weak_scaling"].all()
        speedup = "Scaled speed-up" if is_weak else "Speed-up"
        shown["Weak scaling" if is_weak else "Scaling"] = _with_cells(
            scaling,
            {NAME: "Variant"} | ({"scaled_over": "Over"} if scaling["scaled_over"].nunique() > 1 else {}),
            {"speedup": f"{speedup} by {scaling['scaled_by'].iloc[0]}", "efficiency": "Efficiency"}
            | {"objective_ratio": f"Ratio of {summary['objective']}"}
            | (_FACTORS if summary["is_recorded"] else {}),
            is_too_wide,
        )
    if summary["is_recorded"]:
        shown["What holds up each variant"] = _with_cells(
            variants.assign(limited_by=variants["limited_by"].map(LIMITS)),
            {NAME: "Variant", "limited_by": "Held up by", "cause_rank": "Rank", "cause_node": "Node"}
            | {"agreeing_runs": "Runs that agree"},
            {"gain_ms": "Gain by a model (ms)", "parallel_efficiency": "Parallel efficiency"},
            reaches_zero,
        )
    invalid = tables["invalid"]
    shown["Invalid attempts"] = columns(
        invalid.assign(reason=[shortened(reason, _LONGEST_REASON) for reason in invalid["reason"]]),
        **{NAME: "Variant", "repeat": "Repeat", "attempt": "Attempt", "reason": "Reason"},
    )
    return shown


def _places(summary: ExperimentSummary) -> str:
    return listing(list(dict.fromkeys(map(_place, summary["campaigns"]))))


def _place(campaign: CampaignFacts) -> str:
    host = campaign["host"]
    if nodes := campaign.get("nodes"):
        return f"{nodes} under Slurm ({host['cpu_model']})"
    return f"{host['name']} ({host['cpu_model']}) with {count(len(cpus_of(campaign)), 'CPU')}"


def _method(tables: Mapping[str, pd.DataFrame], summary: ExperimentSummary) -> list[str]:
    where = f", on {_places(summary)}" if summary["campaigns"] else ""
    method = [
        f"{count(summary['valid'], 'valid run')} of {count(len(tables['variants']), 'variant')}{where}. "
        "Figures are means over the repeats, with 95% intervals in brackets."
    ]
    if len(tables["comparisons"]):
        method.append(
            f"A value is best if its {summary['objective']} beats that of every other value by Welch's test, at equal "
            "other settings. Holm's rule allows for the number of comparisons, so equal variants get a winner in at "
            f"most 5% of experiments. The advised repeats would show a difference of the size seen {POWER:.0%} of the "
            "time. trimtab cannot check that the variants do the same work."
        )
    if "scaling" in tables:
        speedup = _how_speedup_is_found(tables["scaling"]["scaled_by"].iloc[0], summary)
        method.append(f"{speedup} Efficiency = speed-up / the growth of the size.")
    if summary["is_recorded"]:
        method.append(
            "The times include the cost of recording. The recordings' figures leave out the start-up before MPI_Init. "
            "Repeats agree on what more than two thirds of them say."
        )
        method.append(PARALLEL_EFFICIENCY)
    return method


def _how_speedup_is_found(basis: str, summary: ExperimentSummary) -> str:
    if basis != TIME and summary["maximise"]:
        return f"Speed-up = {basis} / {basis} at the smallest size. Its name marks it as a rate."
    remark = ", start-up included." if basis == TIME else ". Its name marks it as a time."
    return (
        f"Speed-up = {basis} at the smallest size / {basis}{remark} "
        "In weak scaling the speed-up is multiplied by the growth of the size."
    )


def _numbers(tables: Mapping[str, pd.DataFrame], summary: ExperimentSummary) -> dict[str, object]:
    variants = tables["variants"]
    names = [f"{name}/" for name in variants[NAME]] if len(variants) > 1 else [""]
    numbers: dict[str, object] = {"runs": summary["valid"], "variants": len(variants)}
    noise = " ".join([*on_crowding(summary), *on_noise(summary)])
    numbers |= {"machine": _places(summary), "noise": noise or "No disturbance was seen."}
    numbers |= _keyed(variants, names, with_ends(_measures(summary)))
    if summary["is_recorded"]:
        causes = variants[["cause_rank", "cause_node"]].fillna("").replace("", _NONE_NAMED)
        numbers |= _keyed(causes, names, causes.columns.to_list())
        numbers |= _keyed(variants, names, with_ends(["load_balance", "parallel_efficiency"]))
        numbers |= {name + gain: "unknown" for name in names for gain in with_ends(["gain_ms"])}
        gains = _keyed(variants, names, with_ends(["gain_ms"]))
        numbers |= {key: f"{number(gain)} (predicted)" for key, gain in gains.items()}
    if "scaling" in tables:
        scaling = tables["scaling"]
        over = scaling["scaled_over"] + "/" if scaling["scaled_over"].nunique() > 1 else ""
        ratios = [name for name in ("speedup", "efficiency", "objective_ratio") if name in scaling]
        numbers |= _keyed(scaling, scaling[NAME] + "/" + over, with_ends(ratios))
        numbers["scaled_by"] = scaling["scaled_by"].iloc[0]
    comparisons = tables["comparisons"]
    ahead = comparisons["best"]
    comparisons = comparisons.assign(ahead=ahead, best=ahead.where(comparisons["is_shown"], "cannot tell"))
    prefixes = [f"{row.compared}/{row.at}/" if row.at else f"{row.compared}/" for row in comparisons.itertuples()]
    return numbers | _keyed(comparisons, prefixes, ["best", "ahead", "next_best", *with_ends(["difference", "ratio"])])


def _keyed(table: pd.DataFrame, prefixes: Iterable[str], names: Sequence[str]) -> dict[str, object]:
    cells = ((prefix + name, value) for name in names for prefix, value in zip(prefixes, table[name], strict=True))
    return {key: value for key, value in cells if number(value)}


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    predictions = _PREDICTIONS if summary_of(result)["is_recorded"] else ()  # otherwise the names are the user's
    are_predicted = [name in predictions for name in without_interval_ends(shown)]
    if not any(are_predicted):
        return []
    return ["Predicted by a model" if all(are_predicted) else "Includes a model's predictions"]


def settings(result: Result, table: str) -> list[str]:
    if table == "comparisons":
        return ["compared", "at"]
    return [*summary_of(result)["settings"], *(["scaled_over"] if table == "scaling" else [])]
