from trimtab.studies.imbalance.options import Imbalance, ImbalanceOptions
from trimtab.studies.needs import Need, PartFolders, PartNumber, Roster, TaskTrace, Threads
from trimtab.studies.study import Stage, Study

_OF_THE_ANALYSIS = frozenset({*ImbalanceOptions.model_fields, "roster"})


def _trace(options: Imbalance) -> TaskTrace:
    in_windows = options.shards > 1 or options.window_rows is not None
    return TaskTrace(options.trace, options.format, options.time_unit, options.state_type, in_windows)


def _needs(options: Imbalance) -> dict[str, Need]:
    return {"roster": Roster(options.roster), "trace": _trace(options), "threads": Threads()}


def _shards(options: Imbalance) -> range:
    return range(options.shards if options.shards > 1 else 0)


def _parts(options: Imbalance, *folders: str) -> dict[str, Need]:
    return {folder: PartFolders(folder) for folder in folders if _shards(options)}


def _of_a_shard(options: Imbalance, *folders: str) -> dict[str, Need]:
    return {"trace": _trace(options), "part": PartNumber(), **_parts(options, *folders)}


_STAGES: list[Stage[Imbalance]] = [
    Stage("store_trace_rows", "store_rows", _of_a_shard, "rows", _shards, ignores=_OF_THE_ANALYSIS),
    Stage(
        "store_trace_messages",
        "store_messages",
        lambda options: _of_a_shard(options, "rows"),
        "messages",
        _shards,
        ignores=_OF_THE_ANALYSIS,
    ),
    Stage(
        "model_trace_windows",
        "model_windows",
        lambda options: {"roster": Roster(options.roster), **_of_a_shard(options, "rows", "messages")},
        "windows",
        _shards,
        ignores=frozenset({"what_if", "models", "power_task"}),
    ),
    Stage(
        "analyse_imbalance",
        "join_windows",
        lambda options: {**_needs(options), **_parts(options, "rows", "messages", "windows")},
        "imbalance",
    ),
]

STUDY = Study(
    name="imbalance",
    options=Imbalance,
    needs=_needs,
    description="Task traces to analyse, by name.",
    stages=_STAGES,
    target="imbalance",
    order=50,
    threads=4,
    streamed=["*.parquet", "*.calls", "*.arrow"],
    not_in_command=frozenset({"shards"}),
)
