"""What summary.json holds for a CPI study, and how a result of format 1 becomes one of today's."""

from dataclasses import replace
from typing import Literal, NotRequired, cast

import numpy as np
import pandas as pd
from typing_extensions import TypedDict

from trimtab.model.result import Result
from trimtab.studies.cpi.experiments.detector import RateColumns
from trimtab.studies.cpi.part import Watch
from trimtab.studies.cpi.verdict.part import with_headers
from trimtab.studies.cpi.verdict.slopes import Slope
from trimtab.studies.cpi.verdict.verdicts import ruled_out, which_to_watch


class CampaignHost(TypedDict):
    name: str
    cpu_model: str
    cpu: int


class CampaignMethod(TypedDict):
    basis: Literal["counted", "estimated", "timed"]
    hardware_events: list[str]
    ref_source: str


class CampaignFacts(TypedDict):
    """The parts of a campaign's plan that the report tells of. The JSON has more."""

    host: CampaignHost
    method: CampaignMethod
    cpus: list[int]  # if it is empty, the host's `cpu` was measured


class CpiSummary(TypedDict):
    by: list[str]  # the columns that make a group
    runs: int
    valid: int
    verified: int
    watch: Watch
    campaigns: list[CampaignFacts]  # one for each node type that trimtab measured
    scan: NotRequired[dict[str, list[str]]]  # the values of each parameter, in order


SUMMARY = CpiSummary


def summary_of(result: Result) -> CpiSummary:
    return cast(CpiSummary, result.summary)


def summary_of_no_runs() -> CpiSummary:
    return CpiSummary(by=[], runs=0, valid=0, verified=0, watch="undecided", campaigns=[])


def _unknown(*columns: str) -> dict[str, float | bool]:
    return dict.fromkeys(columns, np.nan)


_COLUMNS_SINCE_RELEASE_1 = {
    "interference": _unknown("slowdown_low", "slowdown_high", "p_value") | {"shown": False},
    "tracking": _unknown(*(f"{cpi}_correlation_{end}" for cpi in ("cpi", "ref_cpi") for end in ("low", "high"))),
    "multiplexing": {
        **_unknown(*(name + end for name in ("bias", "scatter") for end in ("", "_low", "_high", "_p_value"))),
        "bias_shown": False,
        "scatter_shown": False,
    },
    "detector": _unknown(*RateColumns.__annotations__),
}


def from_format_1(result: Result) -> Result:
    """Add what releases 1 and 2 did not write."""
    summary = {**summary_of_no_runs(), **result.summary}
    if "watch" in result.summary or not result.tables:  # release 2 wrote it, or there is no more to add
        return replace(result, summary=summary)
    tables = {name: table.assign(**_COLUMNS_SINCE_RELEASE_1.get(name, {})) for name, table in result.tables.items()}
    tables |= with_headers(tables["slopes"], tables["verdicts"], result.summary["by"])
    tables["verdicts"] = _verdicts_with_slopes(tables["verdicts"], tables["slopes"])
    summary["watch"] = which_to_watch(tables["verdicts"])
    since_release_1: dict[str, object] = {"cpus": [], "client_cpus": {}, "extra_events": [], "energy": None}
    summary["campaigns"] = [since_release_1 | campaign for campaign in result.summary.get("campaigns", [])]
    return replace(result, tables=tables, summary=summary)


def _verdicts_with_slopes(verdicts: pd.DataFrame, slopes: pd.DataFrame) -> pd.DataFrame:
    """Work out each verdict's slope from its changes. Its margin is in `slopes`, whose rows are the same groups."""
    is_judged = verdicts["verdict"] != "none"
    spans = (1 + verdicts["cpi_change"]) / (1 + verdicts["ref_cpi_change"])
    values = np.log1p(verdicts["cpi_change"]) / np.log(spans)
    margins = slopes["cpi_slope_margin"].where(is_judged)
    out = [ruled_out(Slope(value, margin), span) for value, margin, span in zip(values, margins, spans, strict=True)]
    return verdicts.assign(
        ruled_out=out, clock=np.where(is_judged, "pinned", ""), cpi_slope=values, cpi_slope_margin=margins
    )
