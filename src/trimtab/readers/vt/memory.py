"""The memory fields in the `user_defined` of a phase's tasks.

An object's size is `task_serialized_bytes`, which is also its footprint if no task has `task_footprint_bytes`. A
negative `shared_id` means no block. A block with no `home_rank` is at home on the lowest rank that holds it.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.model.loads import NO_BLOCK, Blocks
from trimtab.readers.vt.documents import JsonObject, amount


def block_id(task: JsonObject) -> int | None:
    """Return the task's block, or None. vt marks a task that has no block with a negative id."""
    given = (task.get("user_defined") or {}).get("shared_id")
    if given is None:
        return None
    number = _int_from_double(given, "shared_id")
    return number if number >= 0 else None


def _int_from_double(value: object, name: str) -> int:
    """Convert a whole number in `user_defined`, where vt writes any number as a double."""
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 != 0:
        raise ValueError(f"{name} is {value!r:.40}, not a whole number")
    return int(value)


def _bytes(fields: JsonObject, name: str) -> float:
    value = fields.get(name)
    return math.nan if value is None else amount(value, name)


@dataclass
class _SharedBlock:
    position: int
    first_rank: int
    size: float = math.nan
    home_rank: int | None = None

    @property
    def home(self) -> int:
        return self.first_rank if self.home_rank is None else self.home_rank


@dataclass
class MemoryFields:
    """One phase's memory fields. The lists are by task, and hold NaN where a task lacks the field."""

    ranks: int
    serialized: list[float] = field(default_factory=list)
    footprint: list[float] = field(default_factory=list)
    working: list[float] = field(default_factory=list)
    block: list[int] = field(default_factory=list)
    blocks: dict[int, _SharedBlock] = field(default_factory=dict)
    rank_working: dict[int, float] = field(default_factory=dict)
    ranks_with_objects: set[int] = field(default_factory=set)

    def add(self, task: JsonObject, rank: int) -> None:
        fields = task.get("user_defined") or {}
        self.serialized.append(_bytes(fields, "task_serialized_bytes"))
        self.footprint.append(_bytes(fields, "task_footprint_bytes"))
        self.working.append(_bytes(fields, "task_working_bytes"))
        shared_id = block_id(task)
        self.block.append(NO_BLOCK if shared_id is None else self._add_block(shared_id, fields, rank))
        rank_working = _bytes(fields, "rank_working_bytes")
        if not math.isnan(rank_working):
            self.rank_working[rank] = max(rank_working, self.rank_working.get(rank, 0))
        if task["entity"].get("migratable", True):
            self.ranks_with_objects.add(rank)

    def _add_block(self, shared_id: int, fields: JsonObject, rank: int) -> int:
        if shared_id not in self.blocks:
            self.blocks[shared_id] = _SharedBlock(len(self.blocks), rank)
        block = self.blocks[shared_id]
        size = _bytes(fields, "shared_bytes")
        if math.isnan(block.size):
            block.size = size
        elif not math.isnan(size) and size != block.size:
            raise ValueError(
                f"block {shared_id} has two sizes: shared_bytes is {size:,.15g} here, {block.size:,.15g} before"
            )
        if fields.get("home_rank") is not None:
            home = _int_from_double(fields["home_rank"], "home_rank")
            if not 0 <= home < self.ranks:
                raise ValueError(f"home_rank is {home}, but the ranks run from 0 to {self.ranks - 1}")
            if block.home_rank not in (None, home):
                raise ValueError(f"block {shared_id} has two homes: home_rank is {home} here, {block.home_rank} before")
            block.home_rank = home
        return block.position

    def shared_blocks(self) -> Blocks | None:
        if not self.blocks:
            return None
        return Blocks(
            of_object=np.array(self.block),
            ids=pd.Index([str(shared_id) for shared_id in self.blocks], dtype="str"),
            size=np.nan_to_num([block.size for block in self.blocks.values()]),
            home=np.array([block.home for block in self.blocks.values()]),
        )

    @property
    def has_block_without_size(self) -> bool:
        return any(math.isnan(block.size) for block in self.blocks.values())

    def working_by_rank(self) -> Floats | None:
        """Return each rank's working memory. Only a task can state it, so an idle rank gets the largest."""
        if not self.rank_working:
            return None
        needed = np.full(self.ranks, max(self.rank_working.values()), float)
        needed[list(self.ranks_with_objects)] = 0
        needed[list(self.rank_working)] = list(self.rank_working.values())
        return needed


def if_any_known(values: list[float], otherwise: float = 0.0) -> Floats | None:
    known = np.array(values, float)
    return None if np.isnan(known).all() else np.nan_to_num(known, nan=otherwise)
