"""The user's own workloads: what runs, what runs around it, and the parameters that are scanned."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, get_args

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
from trimtab.measure.settings.scans import OUT, REPEAT, Parameters, check_scan, fields_in, filled_in, points_of
from trimtab.support.options import AnyCase, Names, OneOrMore, Section, WithSecrets

MOST_CPUS = 8192  # as in the kernel
SIZES = ("ranks", "nodes", "threads")
_LISTS = ("run", "build", "inputs", "ignore", "setup", "cleanup", "launcher", "outputs")
_TEXTS = ("cwd", "stdin", *SIZES)
Reported = Literal["latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s"]
TAKEN_COLUMNS = frozenset(
    {
        *("workload", "host", "machine", "antagonist", "experiment", "events", "clock_level", "repeat", "attempt"),
        *("basis", "instructions", "cycles", "ref_cycles", "elapsed_s", "cpu_s", "requested_ghz", "nominal_ghz"),
        *("running_pct", "latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s", "energy_j"),
        *("valid", "reason", "record", "achieved_ghz", "cpi", "ref_cpi", "verified", "identity_error", "mips"),
        *("cpu_utilization", "ref_utilization", "cycle_utilization", "missed_frequency"),
        *("max_rss_bytes", "others_cpus"),
    }
)
"""The table of runs uses these names, so no parameter, metric or event can have one."""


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


def _pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except re.error as error:
        raise ValueError(f"this is no regular expression: {error}") from None
    if groups != 1:
        raise ValueError(
            r"put one pair of brackets around the number, as in 'FOM = (\S+)'; write other groups as (?:...)"
        )
    return text


def _inside(name: str) -> str:
    path = PurePath(name.removeprefix(f"{{{OUT}}}/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"the output {name} must lie inside the run's own folder, and be named from there")
    return str(path)


def _groups(given: Any) -> Any:
    return [given] if isinstance(given, list) and given and not isinstance(given[0], list) else given


class Command(WithSecrets):
    run: Words
    """The program and its arguments, as a list. No shell reads them."""
    marks_region: bool = False
    """The program switches counting on and off itself, through `TRIMTAB_CTL` and `TRIMTAB_ACK`."""
    build: Names = []
    """A command that builds the program, and runs again when one of its sources changes."""
    build_apart: bool = False
    """Build and run in a copy of `inputs`. So it is too where `build`, `inputs` or `env` use the scan."""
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
    ranks: str | None = None
    """The number of MPI ranks, or a `{name}` of the scan. mpirun starts them, or srun under Slurm."""
    nodes: str | None = None
    """The number of nodes that the ranks are spread over."""
    threads: str | None = None
    """The threads of each rank. It sets `OMP_NUM_THREADS`."""
    launcher: Names = []
    """What starts the ranks at another site, such as `[jsrun, -n, "{ranks}"]`."""
    scan: dict[str, Words] = {}
    """The values of each parameter. Every combination is measured, with the value in place of `{name}`."""
    together: Annotated[list[list[str]], BeforeValidator(_groups)] = []
    """Parameters whose values go together, the first with the first, as in weak scaling."""
    exclude: Annotated[list[dict[str, Words]], OneOrMore] = []
    """Combinations that are left out, such as `{np: 1, balancer: cyclic}`."""
    metrics: dict[str, Annotated[str, AfterValidator(_pattern)]] = {}
    """For each number to read from its output, a regular expression with that number in brackets."""
    outputs: Annotated[list[Annotated[str, AfterValidator(_inside)]], OneOrMore] = []
    """Files and folders that each run writes, in `{out}` or where it runs. They are kept with its record."""
    record: bool = False
    """Record each run's MPI calls."""
    client: Client | None = None
    """Makes `run` a server, which is counted only while this client runs."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.client and self.marks_region:
            raise ValueError("a server is counted while its client runs, so it cannot also mark a region")
        if self.client and (self.ranks or self.launcher or self.record):
            raise ValueError("a server is neither launched as ranks nor recorded")
        if self.nodes and not self.ranks:
            raise ValueError("nodes needs ranks too")
        for name in [*self.scan, *self.metrics]:
            self._check_column(name)
        check_scan(self.scan, self.together, self.exclude)
        self._check_fields()
        for point in self.points():
            self._check_size(point)
            for name in self.outputs:
                _inside(filled_in(name, dict(point)))
        return self

    def _check_column(self, name: str) -> None:
        kind = "parameter" if name in self.scan else "metric"
        if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
            raise ValueError(f"the {kind} {name!r} names a column, so write it in lower case, as in block_size")
        is_a_size = name in SIZES and getattr(self, name) not in (None, f"{{{name}}}")
        is_both = name in self.scan and name in self.metrics
        if is_a_size or is_both or (name in TAKEN_COLUMNS and (kind == "parameter" or name not in get_args(Reported))):
            raise ValueError(f"the results have a column {name} already; give the {kind} another name")

    def _check_fields(self) -> None:
        used = fields_in(text for texts in self.templates().values() for text in texts)
        for name in self.scan:
            if name not in used and not any(name in group and used & set(group) for group in self.together):
                raise ValueError(f"the parameter {name} is not used: write {{{name}}} where its value belongs")
        if fields_in(self.build) & ({OUT, REPEAT} - set(self.scan)):
            raise ValueError("build: one build serves many runs, so it has neither {out} nor {repeat}")

    def _check_size(self, point: Parameters) -> None:
        counts = {key: filled_in(getattr(self, key) or "1", dict(point)) for key in SIZES}
        for key, count in counts.items():
            if not re.fullmatch(r"0*[1-9][0-9]{0,6}", count):
                raise ValueError(f"{key} must be a whole number from 1, or a {{name}} of the scan; it is {count!r}")
        if int(counts["nodes"]) > int(counts["ranks"]):
            raise ValueError(f"{counts['ranks']} ranks cannot fill {counts['nodes']} nodes; exclude that combination")

    def templates(self) -> dict[str, list[str]]:
        """Return the texts in which a `{name}` is filled in, by their key."""
        texts = {key: getattr(self, key) for key in _LISTS} | {"env": list(self.env.values())}
        texts |= {key: [text] for key in _TEXTS if (text := getattr(self, key))}
        return texts | ({"client": [*self.client.run, *self.client.ready]} if self.client else {})

    def with_texts(self, change: Callable[[str], str]) -> "Command":
        """Return the command with each of its templates changed."""

        def lists(section: Section, keys: Sequence[str]) -> dict[str, object]:
            return {key: [change(word) for word in getattr(section, key)] for key in keys}

        changes = lists(self, _LISTS) | {key: change(text) for key in _TEXTS if (text := getattr(self, key))}
        changes["env"] = {name: change(value) for name, value in self.env.items()}
        if self.client:
            changes["client"] = self.client.model_copy(update=lists(self.client, ("run", "ready")))
        return self.model_copy(update=changes)

    def points(self) -> list[Parameters]:
        return points_of(self.scan, self.together, self.exclude)

    @property
    def size_parameters(self) -> list[str]:
        """Return the parameters that set the ranks, nodes or threads."""
        used = fields_in(getattr(self, key) or "" for key in SIZES)
        return [name for name in self.scan if name in used]

    def sizes(self) -> list[Parameters]:
        """Return the values of those parameters that occur. Where there are none, that is one size, which is empty."""
        names = self.size_parameters
        return list(dict.fromkeys(tuple(pair for pair in point if pair[0] in names) for point in self.points()))

    def of_size(self, size: Parameters) -> "Command":
        """Return the command with only the values of its scan that go with this size."""
        scan = dict(self.scan)
        for name, value in size:
            kept = [at for at, other in enumerate(scan[name]) if other == value]
            group = next((group for group in self.together if name in group), [name])
            scan |= {other: [scan[other][at] for at in kept] for other in group}
        return self.model_copy(update={"scan": scan})

    def size_at(self, point: Parameters) -> dict[str, int]:
        """Return those of ranks, nodes and threads that are given."""
        return {key: int(filled_in(text, dict(point))) for key in SIZES if (text := getattr(self, key))}

    def at(self, point: Parameters, of_the_run: Mapping[str, str] | None = None) -> "Command":
        """Return the command at a point of its scan. All is filled in at once, so that a value stays as it is."""
        size = dict.fromkeys(SIZES if self.ranks or self.threads else (), 1) | self.size_at(point)
        values = {key: str(count) for key, count in size.items()} | dict(of_the_run or {}) | dict(point)
        is_apart = self.build_apart or bool(
            fields_in([*self.build, *self.inputs, *self.env.values()]) & {*self.scan, *self._varying_sizes()}
        )
        return self.with_texts(lambda text: filled_in(text, values)).model_copy(update={"build_apart": is_apart})

    def _varying_sizes(self) -> list[str]:
        return [key for key in SIZES if fields_in([getattr(self, key) or ""])]

    def uses(self, field: str) -> bool:
        return field not in self.scan and any(field in fields_in(texts) for texts in self.templates().values())
