"""The raw record of a clock check."""

from pydantic import BaseModel, JsonValue

from trimtab.host.machine import Host
from trimtab.host.ranks import Rank
from trimtab.measure.plan import Level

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
    level: Level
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
