"""The public Python API: each command as a function that returns its tables. See docs/python-api.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trimtab.balance import known_loads
from trimtab.balance import replay as causal
from trimtab.balance.strategies import Limits
from trimtab.config.studies import Grid, ImbalanceOptions
from trimtab.cpi.analysis import analyse_cpi
from trimtab.errors import InputError, TrimtabError
from trimtab.formats.counts import read_counts
from trimtab.formats.tasks_table import read_roster
from trimtab.formats.traces import read_loads, read_tasks
from trimtab.imbalance import analysis
from trimtab.tables import Result

__all__ = ["InputError", "Result", "TrimtabError", "balance", "cpi", "imbalance", "replay"]


def cpi(counts: str | Path, *, by: Sequence[str] | None = None) -> Result:
    return analyse_cpi(read_counts(Path(counts)), by)


def balance(
    trace: str | Path,
    strategy: str,
    *,
    phase: int | None = None,
    max_moves: int | str | None = None,
    max_load: float | None = None,
) -> Result:
    return known_loads.balance(read_loads(Path(trace)), strategy, Limits(max_moves, max_load), phase)


def replay(trace: str | Path, **options: Any) -> Result:
    """`options` are the config's strategies, periods, budgets, migration_cost and candidates."""
    grid = Grid.checked(options, "replay")
    return causal.replay(read_loads(Path(trace)), causal.settings_of(grid), grid.migration_cost)


def imbalance(trace: str | Path, *, roster: str | Path | None = None, **options: Any) -> Result:
    """`options` are the config's step_ms, models, power_task, compat, busy, idle, from_ms and to_ms."""
    checked = ImbalanceOptions.checked(options, "imbalance")
    return analysis.imbalance(read_tasks(Path(trace)), checked, read_roster(Path(roster)) if roster else None)
