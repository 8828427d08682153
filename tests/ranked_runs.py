"""Traces of ranks, written by hand or generated, and what trimtab says of them."""

from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.publish import findings_of
from trimtab.readers.tables.tasks import assemble
from trimtab.readers.traces import read_tasks
from trimtab.studies.imbalance.composing import imbalance
from trimtab.studies.imbalance.options import ImbalanceOptions

RECORDED = Path(__file__).parent / "fixtures/causes"


def trace(rows, messages=(), missing=(), **columns):
    """A row is (resource, kind, start, end). A resource is its rank's name, and perhaps a slash and a thread or gpu."""
    rows = pd.DataFrame(rows, columns=["resource", "kind", "start_ms", "end_ms"])
    rows = rows.astype({"start_ms": float, "end_ms": float})
    rows = rows.assign(**{name: pd.Categorical(values) for name, values in columns.items()})
    names = pd.Index(rows["resource"].unique())
    resources = pd.DataFrame({"resource_type": np.where(names.str.contains("gpu"), "GPU", "CPU"), "node": "0"}, names)
    tasks = assemble(Path("trace"), rows, resources)
    is_annotation = tasks.rows["kind"].astype("str").str.match("ProfilerStep|gloo:|enumerate")
    tasks.rows.loc[is_annotation, "role"] = Role.ANNOTATION
    table = pd.DataFrame(list(messages), columns=["sender", "receiver", "send_ms", "receive_ms"])
    table = table.astype({"send_ms": float, "receive_ms": float}).assign(any_source=False)
    ranks = Ranks(pd.Series(names.str.partition("/").get_level_values(0), names), table, 0, missing)
    return Tasks(tasks.rows, tasks.resources, ranks=ranks)


def in_lockstep(work, transfer=0.01):
    """Each round's work by rank, each round ended by a barrier."""
    ends = np.cumsum(work.max(axis=1) + transfer)
    rows = []
    for began, times, ended in zip([0, *ends[:-1]], work, ends, strict=True):
        for rank, ms in enumerate(times):
            rows += [(f"r{rank}", "solve", began, began + ms), (f"r{rank}", "MPI_Barrier", began + ms, ended)]
    return trace(rows)


def analysed(tasks, **options):
    """`tasks` may be a path below the recorded traces."""
    tasks = read_tasks(RECORDED / tasks) if isinstance(tasks, str | Path) else tasks
    return imbalance(tasks, ImbalanceOptions(models="homogeneous", **options))


def headline(result):
    return findings_of(result)[0]


def by_rank(result, column):
    return result.tables["ranks"].set_index("rank")[column].to_dict()


def predicted(result):
    return result.tables["what_if"]["predicted_ms"].to_list()


def named_cause(summary):
    return {key: summary["cause"][key] for key in ("rank", "kind", "gain_ms")}
