"""What the recordings say of each run, and of each variant where its repeats agree."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import Limit, causes_of, summary_of
from trimtab.analysis.scaling.one_run import rank_efficiencies, run_size
from trimtab.analysis.stats.estimates import as_columns
from trimtab.analysis.stats.means import Mean
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.experiments.columns import NAME, OF_A_RECORDING, OF_A_REPLAY
from trimtab.studies.experiments.quantities import NOT_NEGATIVE

AGREEMENT = 2 / 3
"""Repeats agree on what more than this share of them say."""
FIGURES = ["run_ms", *OF_A_RECORDING, *OF_A_REPLAY]
_NAMES = ["limited_by", "cause_rank", "cause_node"]
_NUMBERS = ["gain_ms", *FIGURES, "recorded_ranks", "recorded_threads"]


def recorded_runs(
    records: pd.Series, recordings: Mapping[str, Path], imbalance: Callable[[Path], Result]
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each of the records, and notes on those that cannot be analysed."""
    rows = {}
    faults = {}
    for at, record in records.items():
        if record in recordings:
            try:
                rows[at] = _row(imbalance(recordings[record]))
            except InputError as error:  # the run's time and metrics are sound all the same
                faults[record] = str(error)
    table = pd.DataFrame(list(rows.values()), list(rows), [*_NAMES, *_NUMBERS]).reindex(records.index)
    table = pd.concat([table[_NAMES].astype("str").fillna(""), table[_NUMBERS].astype(float)], axis="columns")
    notes = [
        f"{len(faults):,} of the {len(recordings):,} recordings could not be analysed, such as that of {record}: {why}"
        for record, why in list(faults.items())[:1]
    ]
    return table, notes


def _row(result: Result) -> dict[str, object]:
    summary = summary_of(result)
    row = {name: result.summary.get(name) for name in FIGURES} | rank_efficiencies(result)
    row |= {"recorded_ranks": run_size(result), "recorded_threads": summary["resources"]}
    if causes := causes_of(result):
        row["limited_by"] = causes["limit"]
        if cause := causes["cause"]:
            resources = result.tables["resources"]  # in a recording, a rank's first thread has the rank's name
            node = cause["node"] or dict(zip(resources["resource"], resources["node"], strict=True)).get(cause["rank"])
            row |= {"cause_rank": cause["rank"], "cause_node": node, "gain_ms": cause["gain_ms"]}
    return row


def agreed_causes(runs: pd.DataFrame, names: Sequence[str], crowded: Collection[str]) -> pd.DataFrame:
    """Return a row for each of the named variants."""
    recorded = runs[runs["run_ms"].notna()]
    places = recorded.groupby(NAME).indices
    limits, ranks, nodes, gains = (recorded[name].to_numpy() for name in [*_NAMES, "gain_ms"])
    rows = []
    for name in names:
        at = places.get(name, np.zeros(0, int))
        limit = agreed_limit = _agreed(limits[at].tolist())
        if name in crowded and limit in (Limit.SERIALISATION, Limit.TRANSFER):
            limit = Limit.UNKNOWN  # a rank that waits for a CPU within MPI looks the same
        rank = _agreed(ranks[at].tolist())
        # Ranks that take turns to be slow may all be on one node, which is then no cause.
        node = _agreed(nodes[at].tolist()) if rank or limit == Limit.NODE else ""
        agrees = np.full(len(at), bool(limit or rank or node))
        for cells, word in ((ranks, rank), (nodes, node), (limits, agreed_limit)):
            if word:  # the count and the gain are those of the most exact thing that is named
                agrees = cells[at] == word
                break
        gain = Mean.of(gains[at][agrees], NOT_NEGATIVE).estimate
        rows.append(
            {"limited_by": limit, "cause_rank": rank, "cause_node": node, **as_columns({"gain_ms": gain})}
            | {"agreeing_runs": int(agrees.sum()), "recorded_runs": len(at)}
        )
    return pd.DataFrame(rows)


def _agreed(words: list[str]) -> str:
    return next((word for word, times in Counter(words).items() if times > AGREEMENT * len(words)), "")
