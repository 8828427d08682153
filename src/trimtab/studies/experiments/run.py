"""An experiment's result, composed of its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from trimtab.analysis.stats.estimates import as_columns
from trimtab.analysis.stats.means import Mean
from trimtab.model.counts import NOT_PINNED
from trimtab.model.result import Result
from trimtab.model.runs import Runs
from trimtab.studies.experiments import noise
from trimtab.studies.experiments.attempts import (
    attempts_table,
    measures_of,
    require_measure,
    runs_table,
    with_free_names,
)
from trimtab.studies.experiments.columns import NAME, OF_A_RECORDING, ORDER, TIME
from trimtab.studies.experiments.comparisons import comparisons
from trimtab.studies.experiments.curves import curves_table
from trimtab.studies.experiments.design import Design, design_of
from trimtab.studies.experiments.options import Experiment
from trimtab.studies.experiments.quantities import bounds_of
from trimtab.studies.experiments.recordings import agreed_causes, recorded_runs
from trimtab.studies.experiments.stored import (
    CampaignFacts,
    ExperimentSummary,
    Interval,
    Noise,
    VariantEstimates,
    crowded_names,
)

Means = Mapping[str, Sequence[Mean]]
"""By measure, the mean of each variant."""


def run(options: Experiment, runs: Runs, imbalance: Callable[[Path], Result]) -> Result:
    summary = ExperimentSummary(
        objective=options.maximise or options.minimise or TIME,
        maximise=bool(options.maximise),
        scan=options.scan,
        settings=[],
        axes=[],
        metrics=[],
        is_recorded=bool(runs.recordings),
        runs=0,
        valid=0,
        estimates=[],
        noise=Noise(busy_hosts=[], first_runs=[], crowded=[]),
        campaigns=cast(list[CampaignFacts], runs.campaigns),
    )
    if runs.counts.empty:
        return Result("experiments", {}, dict(summary), runs.notes)
    runs = with_free_names(replace(runs, counts=runs.counts.reset_index(drop=True)), options.record)
    design = design_of(options, runs.counts, runs.labels)
    measures = measures_of(runs)
    attempts = attempts_table(runs.counts, design, measures)
    table = runs_table(attempts, measures.columns.to_list())
    averaged = measures.columns.to_list()
    notes: list[str] = []
    if runs.recordings:
        recorded, notes = recorded_runs(table["record"].where(table["valid"]), runs.recordings, imbalance)
        at = table.columns.get_loc("valid")
        table = pd.concat([table.iloc[:, :at], recorded, table.iloc[:, at:]], axis="columns")
        averaged += OF_A_RECORDING
    valid = table[table["valid"]]
    objective = summary["objective"]
    if len(valid) and (options.maximise or options.minimise):
        require_measure("maximise" if options.maximise else "minimise", objective, valid[averaged])
    names = design.names()
    means = _means(valid, names, list(dict.fromkeys([*averaged, objective])), runs.metrics)
    # Another site's launcher may put the ranks anywhere.
    crowded = [] if options.launcher else noise.crowded(valid, summary["campaigns"])
    summary["noise"] = Noise(busy_hosts=noise.busy_hosts(valid), first_runs=noise.first_runs(valid), crowded=crowded)
    variants = _variants_table(design, valid, means)
    tables = {
        "runs": table,
        "variants": variants.join(agreed_causes(valid, names, crowded_names(summary))) if runs.recordings else variants,
        "comparisons": comparisons(design, means[objective], summary["maximise"]),
        "invalid": attempts[~attempts["valid"]].drop(columns="valid").reset_index(drop=True),
    }
    if len(curves := curves_table(design, means, summary, valid if runs.recordings else None)):
        tables["scaling"] = curves
    published = list(dict.fromkeys([TIME, *runs.metrics, objective]))
    summary["settings"] = list(design.texts[0])
    summary["axes"] = design.axes
    summary["metrics"] = runs.metrics
    summary["runs"] = len(table)
    summary["valid"] = len(valid)
    summary["estimates"] = _estimates(variants, {name: means[name] for name in published})
    notes += [*_gaps(valid, published), *_notes_that_apply(options, runs, has_counts="instructions" in measures)]
    return Result("experiments", tables, dict(summary), notes)


def _notes_that_apply(options: Experiment, runs: Runs, has_counts: bool) -> list[str]:
    """A campaign tells of all that its host lacks. An experiment needs only what it asked for or counted."""
    campaign = options.campaign
    pins = campaign.frequencies != "none"
    needs_counters = has_counts or pins or campaign.events or campaign.energy
    on_counters = {advice for facts in runs.campaigns for advice in facts["method"]["advice"]}
    return [
        note
        for note in runs.notes
        if (needs_counters or note not in on_counters) and (pins or not note.startswith(NOT_PINNED))
    ]


def _means(valid: pd.DataFrame, names: Sequence[str], measures: Sequence[str], metrics: Sequence[str]) -> Means:
    in_time = valid.sort_values(ORDER)
    found = in_time.groupby(NAME).indices
    places = [found.get(name, np.zeros(0, int)) for name in names]
    columns = in_time.reindex(columns=measures).to_numpy(float).T
    return {
        name: [Mean.of(cells[at], bounds_of(name, metrics)) for at in places]
        for name, cells in zip(measures, columns, strict=True)
    }


def _variants_table(design: Design, valid: pd.DataFrame, means: Means) -> pd.DataFrame:
    names = design.names()
    rows = [as_columns({measure: own[at].estimate for measure, own in means.items()}) for at in range(len(names))]
    counts = valid[NAME].value_counts().reindex(names, fill_value=0).to_numpy()
    return design.table.assign(**{NAME: names}, runs=counts).join(pd.DataFrame(rows))


def _estimates(variants: pd.DataFrame, means: Means) -> list[VariantEstimates]:
    def intervals(variant: int) -> dict[str, Interval]:
        return {measure: _interval(own[variant]) for measure, own in means.items() if own[variant].runs}

    named = zip(variants[NAME], variants["runs"], strict=True)
    return [VariantEstimates(name=name, runs=runs, measures=intervals(at)) for at, (name, runs) in enumerate(named)]


def _interval(mean: Mean) -> Interval:
    value, low, high, _ = mean.estimate
    return Interval(value=value, low=low, high=high, half_width=mean.half_width)


def _gaps(valid: pd.DataFrame, measures: Sequence[str]) -> list[str]:
    lacking = (~np.isfinite(valid.reindex(columns=measures))).sum()
    return [
        f"{times:,} of the {len(valid):,} valid runs have no finite {name}, and are left out of its means."
        for name, times in lacking[lacking > 0].items()
    ]
