"""The columns of each table in docs/formats.md, and telling the tables apart by them."""

from collections.abc import Iterator, Sequence

from trimtab.errors import InputError
from trimtab.model.trace import READINGS
from trimtab.readers.kinds import TRY_CPI, TRY_IMBALANCE, TRY_REPLAY, InputKind, Use, refuse_other_kinds
from trimtab.readers.tables.cells import Column
from trimtab.readers.tables.headers import has_columns
from trimtab.readers.tables.source import TableSource
from trimtab.readers.tables.table import InputTable, read_table


def _peer_column(name: str, *aliases: str) -> Column:
    spelled = (f"{word}{suffix}" for suffix in ("", "_resource", "_rank") for word in (name, *aliases))
    return Column(name, "text", may_be_empty=True, aliases=tuple(spelled))


def _time_column(name: str, *words: str) -> Column:
    spelled = (f"{word}{suffix}" for suffix in ("_ms", "_time_ms", "_at_ms") for word in words)
    return Column(name, "time", may_be_empty=True, aliases=(*spelled, words[-1]))


ROSTER = (
    Column("resource", "text", aliases=("ResourceId",)),
    Column("resource_type", "text", required=False),
    Column("node", "text", required=False),
)
TASKS = (
    *ROSTER,
    Column("start_ms", "time", aliases=("Start",)),
    Column("end_ms", "time", aliases=("End",)),
    Column("duration_ms", "number", required=False, aliases=("Duration",)),
    Column("kind", "text", required=False, may_be_empty=True, aliases=("Value",)),
    Column("role", "text", required=False),
    Column("rank", "text", required=False, may_be_empty=True),
    Column("communicator", "text", required=False, may_be_empty=True),
    Column("root", "text", required=False, may_be_empty=True),
    Column("completed_ms", "time", required=False, may_be_empty=True),
    Column("launched_ms", "time", required=False, may_be_empty=True),
    Column("collective_number", "number", required=False, may_be_empty=True),
    Column("is_sparse", "flag", required=False, may_be_empty=True),
    *(Column(name, "number", required=False, may_be_empty=True) for name in ("communicator_rank", *READINGS)),
)
REQUEST_COLUMNS = (
    *(Column(name, "time", required=False, may_be_empty=True) for name in ("posted_ms", "send_done_ms", "probed_ms")),
    Column("size_bytes", "number", required=False, may_be_empty=True),
    Column("is_synchronous", "flag", required=False, may_be_empty=True),
)
MESSAGES = (
    _peer_column("sender", "src", "source", "from"),
    _peer_column("receiver", "dst", "dest", "destination", "target", "to"),
    _time_column("send_ms", "send", "sent", "start"),
    _time_column("receive_ms", "receive", "received", "recv", "end"),
    Column("any_source", "flag", required=False, may_be_empty=True),
    *REQUEST_COLUMNS,
)

_PHASE = Column("phase", "integer", required=False)
_WORKING_MEMORY = Column("working_memory", "number", required=False, may_be_empty=True)
OBJECTS = (
    _PHASE,
    Column("object", "text"),
    Column("pe", "integer"),
    Column("load", "number"),
    Column("migratable", "flag", required=False),
    Column("memory", "number", required=False, may_be_empty=True),
    Column("state_bytes", "number", required=False, may_be_empty=True),
    Column("stall_share", "number", required=False),
    Column("footprint", "number", required=False, may_be_empty=True),
    _WORKING_MEMORY,
    Column("block", "text", required=False, may_be_empty=True),
    Column("block_bytes", "number", required=False, may_be_empty=True),
    Column("block_home", "integer", required=False, may_be_empty=True),
)
PES = (
    _PHASE,
    Column("pe", "integer"),
    Column("name", "text", required=False, may_be_empty=True),
    Column("speed", "number", required=False),
    Column("background", "number", required=False),
    Column("available", "flag", required=False),
    Column("memory", "number", required=False, may_be_empty=True),
    _WORKING_MEMORY,
)
PHASES = (Column("phase", "integer"), Column("wall_s", "number", may_be_empty=True))
COMM = (
    _PHASE,
    Column("src_object", "text", may_be_empty=True),
    Column("dst_object", "text", may_be_empty=True),
    Column("bytes", "number"),
    Column("messages", "number", required=False),
)

MEASURES = (
    "ref_cycles",
    "elapsed_s",
    "cpu_s",
    "requested_ghz",
    "nominal_ghz",
    "running_pct",
    "latency_p50_ms",
    "latency_p95_ms",
    "latency_p99_ms",
    "throughput_per_s",
    "energy_j",
)
COUNTS = (
    Column("workload", "text"),
    Column("instructions", "number", may_be_empty=True),
    Column("cycles", "number", may_be_empty=True),
    *(Column(name, "number", required=False, may_be_empty=True) for name in MEASURES),
    Column("basis", "text", required=False),
    Column("valid", "flag", required=False),
)
SAMPLES = (
    Column("time_s", "number", may_be_empty=True),
    Column("scope", "text", required=False, may_be_empty=True),
    Column("cycles", "number", may_be_empty=True),
    Column("instructions", "number", may_be_empty=True),
    Column("ref_cycles", "number", required=False, may_be_empty=True),
    Column("running_pct", "number", required=False, may_be_empty=True),
)

TASKS_TABLE = InputKind("a table of timed tasks", TRY_IMBALANCE, (Use.TASKS,))
LOADS_TABLE = InputKind("a table of objects' loads", TRY_REPLAY, (Use.LOADS,))
_WITH_OBJECTS = f"give it with its table of objects, and {TRY_REPLAY}"
_KINDS_BY_COLUMNS = (
    (TASKS, TASKS_TABLE),
    (OBJECTS, LOADS_TABLE),
    (COUNTS, InputKind("a table of counts", TRY_CPI, (Use.COUNTS,))),
    (SAMPLES, InputKind("a table of counts over time", TRY_CPI, (Use.COUNTS,))),
    (MESSAGES, InputKind("a table of messages alone", f"give it with its table of tasks, and {TRY_IMBALANCE}")),
    (COMM, InputKind("a comm table alone", _WITH_OBJECTS)),
)


def table_kinds(source: TableSource) -> Iterator[InputKind]:
    """Yield each kind of table whose columns `source` has."""
    yield from (kind for columns, kind in _KINDS_BY_COLUMNS if has_columns(source, columns))
    if source.name.lower().startswith("pes.") and has_columns(source, PES):
        yield InputKind("a pes table alone", _WITH_OBJECTS)


def read_table_for(use: Use, source: TableSource, columns: Sequence[Column]) -> InputTable:
    """Read a table. If that fails because it is a table of another kind, the error says which."""
    try:
        return read_table(source, columns)
    except InputError:
        refuse_other_kinds(use, source, list(table_kinds(source)))
        raise
