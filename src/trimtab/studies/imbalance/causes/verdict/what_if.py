"""The run with a change: to the work of ranks, a node or a function, to how it is shared, or to the network."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.predictions import Predictor
from trimtab.studies.imbalance.changes import EVEN, KIND, NETWORK, NODE, bare_rank, changes_in
from trimtab.support.names import listed

_NUMBERS = ["factor", "run_ms", "predicted_ms", "predicted_low_ms", "predicted_high_ms"]


def what_if_table(comparison: Comparison, predictor: Predictor, asked: Sequence[str]) -> pd.DataFrame:
    rows = [_row(comparison, predictor, text) for text in asked]
    return pd.DataFrame(rows, columns=["rank", *_NUMBERS]).astype({"rank": "str"} | dict.fromkeys(_NUMBERS, float))


def _row(comparison: Comparison, predictor: Predictor, text: str) -> tuple[object, ...]:
    run = comparison.run
    names = run.rows.names
    changes = changes_in(text)
    of_path = np.ones(len(run.paths.total_ms))
    of_rank = np.ones(run.ranks)
    network = 1.0
    name = text
    for target, factor in changes:
        scope, _, rest = target.partition(":")
        if factor is None:
            continue
        name = target
        if target.casefold() == NETWORK and target not in names:
            network *= factor
        elif scope.strip().casefold() == KIND and target not in names:
            of_path[_inside_kinds(run, rest.strip())] *= factor
        else:
            is_of_a_node = scope.strip().casefold() == NODE and target not in names
            is_chosen = _on_nodes(run.rows, rest.strip()) if is_of_a_node else _ranks_named(target, names)
            of_rank[is_chosen] *= factor
            name = names[is_chosen.argmax()] if is_chosen.sum() == 1 and not is_of_a_node else target

    def changed(window: Window) -> Floats:
        return (window.work + window.by_call(of_path - 1)) * of_rank[window.rank]

    scenario = comparison.evened(changed) if (EVEN, None) in changes else changed
    label = (name, changes[0].factor) if len(changes) == 1 else (text.strip(), None)
    return *label, run.run_ms, *predictor.run(scenario, network)


def _matches(names: Sequence[str], pattern: str) -> Flags:
    """Return the exact name, or else all that fit the pattern in any letter case."""
    is_exact = np.array([name == pattern for name in names], bool)
    return (
        is_exact if is_exact.any() else np.array([fnmatchcase(name.casefold(), pattern.casefold()) for name in names])
    )


def _ranks_named(asked: str, names: pd.Index) -> Flags:
    """Return the ranks that the user means. 2, rank2 and Rank-2 all find rank-2, unless another fits as well."""
    if asked in names:
        return names == asked
    found = _matches(names, asked)
    if not found.any():
        found = _matches([bare_rank(name) for name in names], bare_rank(asked))
    if not found.any() or (found.sum() > 1 and not set(asked) & set("*?[")):
        raise InputError(f"what-if: there is no rank {asked!r}; the trace has {listed(names)}")
    return found


def _on_nodes(rows: RankRows, asked: str) -> Flags:
    found = _matches(rows.nodes.to_list(), asked)
    if not found.any():
        raise InputError(f"what-if: there is no node {asked!r}; the trace has {listed(rows.nodes.unique())}")
    return found


def _inside_kinds(run: ModelledRun, asked: str) -> Flags:
    """Return the call paths in a function of this name, or under a call path as causes.csv has it."""
    paths, tree = run.paths, run.paths.tree
    is_inside = _matches(tree.name, asked)
    if not is_inside.any():
        is_inside = _matches([paths.label(path) for path in range(len(tree.name))], asked)
    kinds = list(tree.name[ROOT + 1 :])
    if run.whole is None:  # a range's windows lack the kinds that occur only outside it
        is_work = [call.library == Library.NONE for call in run.rows.call_of_kind]
        kinds += run.rows.kinds[is_work].difference(kinds).to_list()
    if not is_inside.any() and not _matches(kinds, asked).any():
        raise InputError(f"what-if: no work is of the kind {asked!r}; the trace has {listed(kinds)}")
    for level in tree.levels:
        is_inside[level] |= is_inside[tree.parent[level]]
    return is_inside
