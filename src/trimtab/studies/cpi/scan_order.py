"""Undoing the shuffle in which the points of a scan were measured."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from trimtab.measure.settings.commands import Command
from trimtab.model.runs import Runs
from trimtab.support.names import by_size_if_numbers


def scan_of(commands: Collection[Command], runs: Runs) -> dict[str, list[str]]:
    """Return the values of each parameter that the runs have: numbers by size, and names as the config lists them."""
    scan = {}
    for name in runs.labels:
        listed = [value for command in commands for value in command.scan.get(name, [])]
        scan[name] = by_size_if_numbers(list(dict.fromkeys([*listed, *filter(None, runs.counts[name])])))
    return scan


def in_scan_order(runs: Runs, scan: Mapping[str, Sequence[str]]) -> Runs:
    """Sort the runs by workload and point. Those of one point stay in the order in which they ran."""
    if not scan:
        return runs
    counts = runs.counts
    places = {name: pd.Index(values).get_indexer(counts[name]) for name, values in scan.items()}
    keys = counts[["workload"]].assign(**places)
    return replace(runs, counts=counts.loc[keys.sort_values(list(keys), kind="stable").index].reset_index(drop=True))
