"""A trace with the costs and the memory limit that the options give."""

from dataclasses import replace

import numpy as np

from trimtab.analysis.placements.cost_options import CostOptions
from trimtab.balancers.memory import Memory
from trimtab.errors import InputError
from trimtab.model.loads import Costs, Loads, Phase

_NOT_CONVERTED = "release 1 kept none when it converted a vt trace; convert the trace again, or name the original"
_NO_SIZE = "some have a shared_id but no shared_bytes; give each its size (block_bytes, in a converted trace)"


def with_costs(loads: Loads, options: CostOptions) -> Loads:
    if options.byte_cost and loads.memory_unit != "bytes":
        raise InputError("a byte cost needs sizes in bytes; give the trace its machine-memory-bytes")
    if loads.may_lack_blocks:
        loads = _without_memory_needs(loads, options, _NOT_CONVERTED)
    if loads.has_block_without_size:
        loads = _without_memory_needs(loads, options, _NO_SIZE)
    if options.max_memory is not None and not any(Memory.of(phase) for phase in loads):
        raise InputError(
            "max-memory cannot be kept to, since the trace does not say how much memory its objects need; "
            "in a table, give them a column footprint, in bytes"
        )
    costs = Costs(options.byte_cost, options.homing_cost)

    def phase(phase_id: int) -> Phase:
        limited = _limited(replace(loads.phase(phase_id), costs=costs), options.max_memory)
        if not loads.is_cluster:  # there a limit is what the containers leave, and was never the user's choice
            _require_room_for_each(limited)
        return limited

    return replace(loads, phase=phase, notes=[*loads.notes, *_without_effect(loads, options)])


def _without_memory_needs(loads: Loads, options: CostOptions, why: str) -> Loads:
    """Keep what is known of the objects from passing for all the memory that they need."""
    if options.max_memory is not None or options.homing_cost or any(phase.pes.memory is not None for phase in loads):
        raise InputError(f"a memory limit or a homing cost needs the trace's shared blocks, and {why}")

    def phase(phase_id: int) -> Phase:
        recorded = loads.phase(phase_id)
        return replace(recorded, footprint=np.full(len(recorded.load), np.nan), working_memory=None, blocks=None)

    return replace(loads, phase=phase)


def _limited(phase: Phase, max_memory: float | None) -> Phase:
    if max_memory is None:
        return phase
    own = np.full(len(phase.pes), np.nan) if phase.pes.memory is None else phase.pes.memory
    return replace(phase, pes=replace(phase.pes, memory=np.where(np.isnan(own), max_memory, own)))


def _require_room_for_each(phase: Phase) -> None:
    memory = Memory.of(phase)
    if memory is None or (unfit := memory.fits_nowhere()) is None:
        return
    raise InputError(
        f"phase {phase.id}: the memory limit of {unfit.limit:,.15g} bytes is below what one object needs: "
        f"object {phase.objects[unfit.position]} needs {unfit.needed:,.15g} bytes on a processor of its own"
    )


def _without_effect(loads: Loads, options: CostOptions) -> list[str]:
    """Return a note for each option that changes nothing, so that it does not pass for one that was kept to."""
    notes = []
    if options.max_memory is not None and (loads.is_cluster or all(_has_every_limit(phase) for phase in loads)):
        notes.append("max-memory has no effect: the trace gives each processor a limit of its own, which is used.")
    if options.byte_cost and not any(phase.messages or phase.memory is not None for phase in loads):
        notes.append("byte-cost has no effect: the trace has no messages between objects, and no sizes of objects.")
    if options.homing_cost and (loads.is_cluster or not any(phase.blocks for phase in loads)):
        notes.append("homing-cost has no effect: the trace has no shared blocks.")
    return notes


def _has_every_limit(phase: Phase) -> bool:
    return phase.pes.memory is not None and not np.isnan(phase.pes.memory).any()
