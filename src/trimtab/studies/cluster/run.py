from trimtab.model.cluster import Cluster
from trimtab.model.result import Result
from trimtab.studies.cluster.options import Alibaba
from trimtab.studies.cluster.parts import cluster_imbalance
from trimtab.studies.cluster.windows import Windows


def run(options: Alibaba, cluster: Cluster) -> Result:
    return cluster_imbalance(Windows(cluster, options), options.synthetic)
