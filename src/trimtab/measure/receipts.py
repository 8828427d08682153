"""Receipts, which tie a workflow's results to raw records."""

from itertools import count
from pathlib import Path

from pydantic import BaseModel

from trimtab.config.base import slug
from trimtab.config.measuring import ANY_NODE, Clocks, Cpi
from trimtab.measure.campaign import best_finished, measure_cpi
from trimtab.measure.clocks import stored_clocks
from trimtab.measure.store import study_shelf


class Receipt(BaseModel):
    """Where a node type's records are. Where nothing can be measured, `notes` says why."""

    node: str
    campaign: Path | None
    notes: list[str]

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def receipt(store: Path, settings: Cpi | Clocks, node_slug: str, may_measure: bool) -> Receipt:
    """Find or measure a study's records."""
    node = next((name for name in settings.nodes if slug(name) == node_slug), node_slug)
    if isinstance(settings, Cpi):
        shelf, notes = measure_cpi(study_shelf(store, "cpi", settings, node), settings, may_measure)
    else:
        shelf, notes = stored_clocks(study_shelf(store, "clocks", settings, node), settings, may_measure)
    return Receipt(node=node, campaign=shelf.path if shelf else None, notes=notes)


def in_a_new_series(store: Path, settings: Cpi) -> Cpi:
    """`settings` in the first series that has no finished campaign: a new one, or one that was interrupted."""
    candidates = (settings.model_copy(update={"series": str(number)}) for number in count(1))
    return next(one for one in candidates if not best_finished(study_shelf(store, "cpi", one, ANY_NODE)))
