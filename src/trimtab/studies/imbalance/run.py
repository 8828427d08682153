import pandas as pd

from trimtab.analysis.cluster.parts import cluster_imbalance
from trimtab.analysis.cluster.selection import DEFAULT_WINDOW_S
from trimtab.analysis.cluster.windows import Windows
from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.studies.imbalance.options import Imbalance, ImbalanceOptions, TaskReading
from trimtab.studies.imbalance.ranked import with_causes

_FOR_TASKS_ONLY = {*ImbalanceOptions.model_fields, *TaskReading.model_fields} - {"step_ms", "models"}


def run(options: Imbalance, roster: pd.DataFrame | None, trace: Tasks | Cluster) -> Result:
    if isinstance(trace, Cluster):
        return _of_a_cluster(options, trace)
    options.refuse_selection()
    return with_causes(trace, options, roster)


def _of_a_cluster(options: Imbalance, cluster: Cluster) -> Result:
    options.refuse(_FOR_TASKS_ONLY, "task traces")
    window_s = options.step_ms / 1000 if options.step_ms else DEFAULT_WINDOW_S
    if window_s % 1 or "homogeneous" not in options.models:
        raise InputError(
            "the Alibaba trace has whole seconds and equal machines: use the homogeneous model, and a step such "
            "as 60000"
        )
    return cluster_imbalance(Windows(cluster, options.selection(cluster.span_s, int(window_s))))
