from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.needs import ClusterTrace
from trimtab.studies.study import Study

STUDY = Study(
    name="cluster",
    config_key="alibaba",
    options=Alibaba,
    needs=lambda options: {"cluster": ClusterTrace(options.trace, options.format, options.machine_memory_bytes)},
    description="Studies of Alibaba's v2018 cluster trace, by name.",
    rule=None,  # the workflow splits it by time range; see workflow/graph.py
    target="imbalance",
    order=70,
)
