"""The user's own workloads: what runs, what runs around it, and the parameters that are scanned."""

import math
import re
import shlex
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from trimtab.errors import InputError
from trimtab.support.options import AnyCase, Names, Section, WithSecrets

MOST_CPUS = 8192  # as in the kernel
MOST_SCAN_POINTS = 1000
Parameters = tuple[tuple[str, str], ...]
"""One point of a scan: each parameter's name and value."""
Reported = Literal["latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s"]
TAKEN_COLUMNS = frozenset(
    {
        *("workload", "host", "machine", "antagonist", "experiment", "events", "clock_level", "repeat", "attempt"),
        *("basis", "instructions", "cycles", "ref_cycles", "elapsed_s", "cpu_s", "requested_ghz", "nominal_ghz"),
        *("running_pct", "latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s", "energy_j"),
        *("valid", "reason", "record", "achieved_ghz", "cpi", "ref_cpi", "verified", "identity_error", "mips"),
        *("cpu_utilization", "ref_utilization", "cycle_utilization", "missed_frequency"),
        *("group", "runs", "levels", "verdict", "metric", "value", "margin", "ghz", "outcome", "disturbed"),
    }
)
"""The results use these names, so neither a parameter nor an event can have one."""


def words_of(text: str) -> list[str]:
    """Split a command that is given as one flag, as a shell would."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot split the command {text!r} into words: {str(error).lower()}") from None


def _cpu_numbers(given: Any) -> list[int]:
    parts = given if isinstance(given, list | tuple) else [given]
    cpus: set[int] = set()
    for part in ",".join(map(str, parts)).replace(",", " ").split():
        span = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < MOST_CPUS:
            raise ValueError(f"{part!r} is neither a CPU nor a range of them; write a list such as 0-3,8")
        cpus.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(cpus)


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("a variable's name has letters, digits and _ only, and starts with no digit")
    return name


CpuList = Annotated[list[int], BeforeValidator(_cpu_numbers)]
Words = Annotated[Names, Field(min_length=1)]


class Client(Section):
    run: Words
    """The program that puts load on the server. The server is counted while it runs."""
    cpus: CpuList = []
    """Where it runs; on the cores that neither the server nor an antagonist uses if not given."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The server is ready when this TCP port of 127.0.0.1 takes a connection."""
    ready: Names = []
    """Or it is ready when this command succeeds, which is tried again and again."""
    ready_timeout_s: PositiveFloat = 30.0
    """How long the server may take to get ready."""
    fields: dict[Annotated[Reported, AnyCase], PositiveInt] = {}
    """Where its last line is not JSON: which field holds what, from 1, such as `{throughput_per_s: 2}`."""

    @model_validator(mode="after")
    def _one_sign_of_readiness(self) -> Self:
        if bool(self.port) == bool(self.ready):
            raise ValueError("give either port or ready, to tell when the server is ready")
        return self


class Antagonist(WithSecrets):
    run: Words
    """A program that keeps running until it is stopped, such as `[stress-ng, --stream, 2]`."""
    cpus: CpuList = []
    """Where it runs; on other cores of the workload's socket if not given."""
    head_start_s: NonNegativeFloat = 0.5
    """How long it runs before the workload starts."""
    inputs: Names = []
    """Files and folders that count besides those that it is seen to open."""
    ignore: Names = []
    """Files and folders that it opens, and whose changes do not count."""

    @model_validator(mode="before")
    @classmethod
    def _bare_command(cls, given: object) -> object:
        return {"run": given} if isinstance(given, list | str) else given


class Command(WithSecrets):
    run: Words
    """The program and its arguments, as a list. No shell reads them."""
    marks_region: bool = False
    """The program switches counting on and off itself, through `TRIMTAB_CTL` and `TRIMTAB_ACK`."""
    inputs: Names = []
    """Files and folders that count besides those that it is seen to open. If one changes, it is measured again."""
    ignore: Names = []
    """Files and folders that it opens, and whose changes do not count."""
    stdin: str | None = None
    """A file that each run gets as its standard input."""
    setup: Names = []
    """A command that runs before each run, and is not counted."""
    cleanup: Names = []
    """A command that runs after each run, even one that failed, and is not counted."""
    warmup: Annotated[int, Field(ge=0, le=1000)] = 0
    """Runs that are not counted, before a run that follows another workload's. For a server, runs of its client."""
    env: dict[Annotated[str, AfterValidator(_variable_name)], str] = {}
    """Environment variables for all of its programs."""
    cwd: str | None = None
    """The folder in which its programs run, and from which their paths, `inputs` and `stdin` start."""
    scan: dict[str, Words] = {}
    """The values of each parameter. Every combination is measured, with the value in place of `{name}`."""
    client: Client | None = None
    """Makes `run` a server, which is counted only while this client runs."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.client and self.marks_region:
            raise ValueError("a server is counted while its client runs, so it cannot also mark a region")
        for name in self.scan:
            self._check_parameter(name)
        if math.prod(map(len, self.scan.values())) > MOST_SCAN_POINTS:
            raise ValueError(f"the scan has more than {MOST_SCAN_POINTS:,} combinations")
        return self

    def _check_parameter(self, name: str) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
            raise ValueError(f"the parameter {name!r} names a column, so write it in lower case, as in block_size")
        if name in TAKEN_COLUMNS:
            raise ValueError(f"the results have a column {name} already; give the parameter another name")
        if len(set(self.scan[name])) < len(self.scan[name]):
            raise ValueError(f"the parameter {name} has a value twice")
        if self._filled_in({name: ""}) == self._filled_in({}):
            raise ValueError(f"the parameter {name} is not used: write {{{name}}} where its value belongs")

    def points(self) -> list[Parameters]:
        """Return the points of the scan. Without a scan there is one, which is empty."""
        return [tuple(zip(self.scan, values, strict=True)) for values in product(*self.scan.values())]

    def at(self, point: Parameters) -> "Command":
        return self._filled_in(dict(point))

    def _filled_in(self, values: Mapping[str, str]) -> "Command":
        def text(template: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)

        def lists(section: Section, *keys: str) -> dict[str, object]:
            return {key: [text(word) for word in getattr(section, key)] for key in keys}

        changes = lists(self, "run", "inputs", "ignore", "setup", "cleanup")
        changes["env"] = {name: text(value) for name, value in self.env.items()}
        changes |= {key: text(path) for key in ("cwd", "stdin") if (path := getattr(self, key))}
        if self.client:
            changes["client"] = self.client.model_copy(update=lists(self.client, "run", "ready"))
        return self.model_copy(update=changes)


def point_name(workload: str, point: Parameters) -> str:
    """Return the name of a workload at a point of its scan, such as `xz (threads=2)`."""
    values = ", ".join(f"{name}={value}" for name, value in point)
    return f"{workload} ({values})" if point else workload
