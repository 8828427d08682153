"""The figures that follow from where the GPUs' time goes."""

import pandas as pd

from trimtab.analysis.imbalance_summary import NO_CAUSES, Devices, Limit, NoCauses, RankFigures
from trimtab.model.result import Part
from trimtab.studies.imbalance.causes.verdict.limit import LOW_EFFICIENCY


def _work_ms(gpus: pd.DataFrame) -> pd.Series:
    return gpus["compute_ms"] + gpus["copy_ms"]


def devices_part(gpus: pd.DataFrame | None) -> Part[Devices]:
    if gpus is None:
        return Part(Devices(device_efficiency=None))
    return Part(Devices(device_efficiency=float(_work_ms(gpus).sum() / gpus["run_ms"].sum())), {"gpus": gpus})


def of_one_rank(gpus: pd.DataFrame) -> tuple[NoCauses, RankFigures]:
    """Return its limit and its figures. Its communication may be transfer, or waiting for a rank that is not there."""
    work_ms = _work_ms(gpus)
    run_ms = float(gpus["run_ms"].max())
    limit = Limit.UNKNOWN
    if work_ms.mean() >= LOW_EFFICIENCY * run_ms:
        limit = Limit.NONE
    elif gpus["host_wait_ms"].min() > gpus[["communication_ms", "other_idle_ms"]].mean().max():
        limit = Limit.HOST
    figures = RankFigures(
        run_ms=run_ms,
        load_balance=work_ms.mean() / work_ms.max() if work_ms.any() else 1.0,
        communication_efficiency=work_ms.max() / run_ms,
        parallel_efficiency=work_ms.mean() / run_ms,
        lost_ms=work_ms.max() - work_ms.mean(),
    )
    return NoCauses(**{**NO_CAUSES, "limit": limit.value}), figures
