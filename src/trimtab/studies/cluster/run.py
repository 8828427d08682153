from trimtab.analysis.cluster.parts import cluster_imbalance
from trimtab.analysis.cluster.windows import Windows
from trimtab.model.cluster import Cluster
from trimtab.model.result import Result
from trimtab.studies.cluster.options import Alibaba


def run(options: Alibaba, cluster: Cluster) -> Result:
    return cluster_imbalance(Windows(cluster, options), options.synthetic)
