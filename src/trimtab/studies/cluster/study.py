from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.needs import Balancers, ConvertedTrace, Need, PartNumber, Parts, Threads
from trimtab.studies.study import Stage, Study


def _needs(options: Alibaba, **more: Need) -> dict[str, Need]:
    return {"cluster": ConvertedTrace(options.trace, "alibaba", options.machine_memory_bytes), **more}


def _replay_needs(options: Alibaba, **more: Need) -> dict[str, Need]:
    assert options.replay
    balancers = Balancers(options.replay.strategies)
    return _needs(options, balancers=balancers, threads=Threads(), **more)


_STAGES: list[Stage[Alibaba]] = [
    Stage(
        rule="cluster_load_in_range",
        function="load_in_range",
        needs=lambda options: _needs(options, part=PartNumber()),
        folder="load",
        parts=lambda options: options.parts,
    ),
    # An application's CPI spec needs the whole time, so anomalies wait for the sums of every range.
    Stage(
        rule="cluster_anomalies_in_range",
        function="anomalies_in_range",
        needs=lambda options: _needs(options, part=PartNumber(), loads=Parts("load")),
        folder="anomalies",
        parts=lambda options: options.parts,
    ),
    Stage(
        rule="merge_cluster_ranges",
        function="merge_ranges",
        needs=lambda options: _needs(options, loads=Parts("load"), found=Parts("anomalies")),
        folder="alibaba",
    ),
    Stage(
        rule="balance_cluster_range",
        function="balance_range",
        needs=lambda options: _replay_needs(options, part=PartNumber()),
        folder="known",
        parts=lambda options: options.parts,
        only_with="replay",
        threads=8,
    ),
    # A causal replay carries its placement forward, so it cannot be split by time.
    Stage(
        rule="replay_cluster",
        function="replay_all_ranges",
        needs=lambda options: _replay_needs(options, known=Parts("known")),
        folder="alibaba-replay",
        only_with="replay",
        target="replay",
        threads=8,
    ),
]

STUDY = Study(
    name="cluster",
    streamed=["*"],
    config_key="alibaba",
    options=Alibaba,
    needs=_needs,
    description="Studies of Alibaba's v2018 cluster trace, by name.",
    stages=_STAGES,
    target="imbalance",
    order=70,
)
