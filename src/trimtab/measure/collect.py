"""Receipts, which tie a workflow's results to raw records, and the tables made from what they name."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trimtab.config.base import slug
from trimtab.config.measuring import Clocks, CountsFile, Cpi
from trimtab.cpi.analysis import analyse_cpi
from trimtab.formats.counts import is_counts_table, perf_file_runs, read_counts
from trimtab.measure.campaign import measure_cpi
from trimtab.measure.clock_tables import clock_tables
from trimtab.measure.clocks import RECORD, stored_clocks
from trimtab.measure.records import campaign_runs
from trimtab.measure.store import Shelf, study_shelf
from trimtab.tables import Result

Runs = list[tuple[dict[str, Any], pd.DataFrame | None]]


def receipt(store: Path, settings: Cpi | Clocks, node_slug: str, may_measure: bool) -> dict[str, Any]:
    """Find or measure a study's records. Where nothing can be measured, the receipt says why."""
    node = next((name for name in settings.nodes if slug(name) == node_slug), node_slug)
    if isinstance(settings, Cpi):
        shelf, notes = measure_cpi(study_shelf(store, "cpi", settings, node), settings, may_measure)
    else:
        shelf, notes = stored_clocks(study_shelf(store, "clocks", settings, node), settings, may_measure)
    return {"node": node, "campaign": shelf and str(shelf.path), "notes": notes}


def _opened(receipts: Sequence[Path]) -> tuple[dict[str, Shelf], list[str]]:
    contents = [json.loads(path.read_bytes()) for path in receipts]
    shelves = {content["node"]: Shelf(Path(content["campaign"])) for content in contents if content["campaign"]}
    return shelves, [note for content in contents for note in content["notes"]]


def clocks_result(receipts: Sequence[Path]) -> Result:
    shelves, notes = _opened(receipts)
    result = (
        clock_tables({node: shelf.read(RECORD) for node, shelf in shelves.items()}) if shelves else Result("clocks", {})
    )
    result.notes += notes
    return result


def measured_cpi_result(receipts: Sequence[Path], settings: Cpi) -> Result:
    shelves, notes = _opened(receipts)
    if not shelves:
        return Result("cpi", {}, notes=notes)
    runs: Runs = []
    for node, shelf in shelves.items():
        for row, samples in campaign_runs(shelf):
            runs.append(
                (row | ({"machine": node, "record": f"{node}/{row['record']}"} if settings.nodes else {}), samples)
            )
    # Whatever the grouping, records of different nodes are never pooled.
    by = [*settings.by, *["host", "machine"] * (len(shelves) > 1)] if settings.by else None
    result = analyse_cpi(pd.DataFrame(row for row, _ in runs), by, _intervals(runs))
    plans = [shelf.read("plan") for shelf in shelves.values()]
    result.summary["campaigns"] = [
        {key: plan[key] for key in ("host", "method", "pinned_by", "driver", "tools")} for plan in plans
    ]
    result.notes += notes + [note for plan in plans for note in plan["notes"]]
    return result


def _intervals(runs: Runs) -> pd.DataFrame | None:
    frames = [samples.assign(record=row["record"]) for row, samples in runs if samples is not None and len(samples)]
    return pd.concat(frames, ignore_index=True) if frames else None


def imported_cpi_result(files: Sequence[tuple[Path, CountsFile]], by: Sequence[str]) -> Result:
    """Counts tables and perf stat files, analysed together."""
    frames, notes = [], []
    runs: Runs = []
    for path, entry in files:
        labels: dict[str, Any] = {
            name.lower(): str(value).lower() if isinstance(value, bool) else value
            for name, value in entry.labels.items()
        }
        labels |= entry.model_dump(include={"workload", "requested_ghz", "nominal_ghz"}, exclude_none=True)
        if is_counts_table(path):
            frames.append(read_counts(path).assign(**labels))
            continue
        found, remarks = perf_file_runs(path, labels)
        runs += [
            (row | {"record": f"{path.name}#{len(runs) + at}"}, samples) for at, (row, samples) in enumerate(found, 1)
        ]
        notes += remarks
    counts = pd.concat([*frames, pd.DataFrame(row for row, _ in runs)], ignore_index=True)
    if "valid" in counts:
        counts["valid"] = counts["valid"].fillna(True).astype(bool)
    texts = [name for name in counts if not pd.api.types.is_numeric_dtype(counts[name])]
    counts[texts] = counts[texts].astype("str").fillna({"basis": "counted"}).fillna("")
    result = analyse_cpi(counts, by or None, _intervals(runs))
    result.notes += notes
    return result
