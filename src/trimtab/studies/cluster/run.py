"""The study in one process, and its stages in the workflow, which split it by time."""

import pandas as pd

from trimtab.analysis.cluster.anomalies import anomalies
from trimtab.analysis.cluster.parts import PART, analyse_part, cluster_imbalance, merge, specs_of
from trimtab.analysis.cluster.phases import cluster_loads
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.placements.costs import with_costs
from trimtab.analysis.replay.pricing import pricing_of
from trimtab.analysis.replay.totals import known_loads, replay, settings_of, with_thrifty_ones
from trimtab.balancers.balancer import Balancer
from trimtab.model.cluster import Cluster
from trimtab.model.result import Result
from trimtab.studies.cluster.options import Alibaba


def run(options: Alibaba, cluster: Cluster) -> Result:
    return cluster_imbalance(Windows(cluster, options), options.synthetic)


def load_in_range(options: Alibaba, cluster: Cluster, part: int) -> Result:
    return analyse_part(Windows(cluster, options), options.parts[part])


def anomalies_in_range(options: Alibaba, cluster: Cluster, part: int, loads: list[Result]) -> Result:
    return _as_part("anomalies", anomalies(Windows(cluster, options), options.parts[part], specs_of(loads)))


def merge_ranges(options: Alibaba, cluster: Cluster, loads: list[Result], found: list[Result]) -> Result:
    return merge(Windows(cluster, options), loads, _tables_of("anomalies", found), options.synthetic)


def balance_range(options: Alibaba, cluster: Cluster, part: int, balancers: list[Balancer], threads: int) -> Result:
    assert options.replay
    loads = with_costs(cluster_loads(Windows(cluster, options), options.parts[part]), options.replay)
    return _as_part("known_loads", known_loads(loads, settings_of(options.replay, balancers, threads)))


def replay_all_ranges(
    options: Alibaba, cluster: Cluster, known: list[Result], balancers: list[Balancer], threads: int
) -> Result:
    assert options.replay
    loads = with_costs(cluster_loads(Windows(cluster, options)), options.replay)
    pricing = pricing_of(loads, options.replay)
    settings = settings_of(options.replay, balancers, threads)
    result = replay(loads, with_thrifty_ones(settings, options.replay, pricing), pricing)
    result.tables["known_loads"] = pd.concat(_tables_of("known_loads", known), ignore_index=True)
    result.summary["synthetic"] = options.synthetic
    return result


def _as_part(name: str, table: pd.DataFrame) -> Result:
    """Return a result of that table, or of none for a range that lies outside the trace."""
    return Result(PART, {name: table} if len(table.columns) else {})


def _tables_of(name: str, parts: list[Result]) -> list[pd.DataFrame]:
    return [part.tables[name] for part in parts if part.tables]
