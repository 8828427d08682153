"""The raw record of a clock check."""

from dataclasses import dataclass

from pydantic import BaseModel, JsonValue

from trimtab.model.host import Host, Rank

RECORD = "clocks"


class Rate(BaseModel):
    rate: float  # ticks in a second of the raw clock
    rate_error: float = 0.0  # as a share of the rate
    basis: str = "counted"


class ClockReadings(BaseModel):
    cost_ns: float
    step_ticks: float
    backward: float
    readings: float
    backward_across: float
    migrations: float
    rate: float
    rate_error: float
    stated_resolution_ns: float | None = None
    later: Rate | None = None  # for a CPU's own counter, which states no rate to compare with


class RatesAtLevel(BaseModel):
    level: float | str
    clocks: dict[str, Rate]


class ClockRecord(BaseModel):
    clock_domain: str
    clock_ticks: int
    settings: dict[str, JsonValue]
    host: Host
    clocks: dict[str, ClockReadings]
    rates: list[RatesAtLevel]
    ranks: list[Rank]
    notes: list[str]


@dataclass(frozen=True)
class ClockRecords:
    by_node: dict[str, ClockRecord]
    notes: list[str]  # why a node type has none
