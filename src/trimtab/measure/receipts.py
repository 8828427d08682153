"""Receipts, which tie a workflow's results to raw records."""

import time
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from trimtab.measure.campaign import best_finished, measure_cpi
from trimtab.measure.clocks import measure_clocks, stored_clocks
from trimtab.measure.naming import study_shelf
from trimtab.measure.settings import ANY_NODE, Campaign, Clocks
from trimtab.measure.store import Shelf
from trimtab.model.clocks import RECORD
from trimtab.options import slug


class Receipt(BaseModel):
    """Where a node type's records are. Where nothing can be measured, `notes` says why."""

    node: str
    campaign: Path | None
    notes: list[str]
    record: str = RECORD  # which one in that folder, for a clock check

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def receipt(store: Path, settings: Campaign | Clocks, node_slug: str, may_measure: bool) -> Receipt:
    """Find or measure a study's records."""
    node = next((name for name in settings.nodes if slug(name) == node_slug), node_slug)
    if isinstance(settings, Campaign):
        shelf, notes = measure_cpi(study_shelf(store, settings, node), settings, may_measure)
    else:
        shelf, notes = stored_clocks(study_shelf(store, settings, node), settings, may_measure)
    return Receipt(node=node, campaign=shelf.path if shelf else None, notes=notes)


def measured_anew(store: Path, settings: Campaign | Clocks) -> Receipt:
    """For a command, which has no config to name a series. It takes the first that has no finished measurement."""
    store.mkdir(parents=True, exist_ok=True)  # so that a bad folder fails before the campaign
    if isinstance(settings, Clocks):
        name = f"clocks-{time.time_ns()}"
        Shelf(store).write(name, measure_clocks(settings))
        return Receipt(node=ANY_NODE, campaign=store, notes=[], record=name)
    candidates = (settings.model_copy(update={"series": str(number)}) for number in count(1))
    unfinished = next(one for one in candidates if not best_finished(study_shelf(store, one, ANY_NODE)))
    return receipt(store, unfinished, ANY_NODE, may_measure=True)
