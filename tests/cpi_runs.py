"""Made-up runs for the CPI study, with counts that can be worked by hand."""

import pandas as pd
from scipy.signal import lfilter

from trimtab.model.runs import Runs
from trimtab.studies.cpi.findings import findings
from trimtab.studies.cpi.options import Cpi
from trimtab.studies.cpi.run import run

CYCLES_CPI = "cycles CPI (core cycles per instruction)"
REF_CYCLES_CPI = "ref-cycles CPI (fixed-rate reference cycles per instruction)"
"""As the findings first name them."""


def at(ghz, cpi, **columns):
    """A run of 10^9 instructions that held its frequency. It takes cpi / ghz seconds; ref-cycles tick at 2 GHz."""
    seconds = cpi / ghz
    counts = {"instructions": 1e9, "cycles": cpi * 1e9, "ref_cycles": seconds * 2e9, "cpu_s": seconds}
    return {"workload": "w", "requested_ghz": ghz, "nominal_ghz": 2.0, **counts, **columns}


def with_share(stall_share, **columns):
    """Three runs whose cycles CPI has exactly this slope."""
    return [at(ghz, ghz**stall_share, **columns) for ghz in (1, 2, 4)]


def studied(runs, without=(), by=(), **more):
    counts = pd.DataFrame(runs).drop(columns=list(without))
    return run(Cpi(by=list(by)), Runs(counts, **more))


def sentences(result):
    return findings(result).findings


def rows(result, table):
    return result.tables[table].to_dict("records")


def wandering(random, count, correlation):
    """Noise with a standard deviation of 1, and this correlation between neighbours."""
    steps = random.normal(size=count)
    steps[1:] *= (1 - correlation**2) ** 0.5
    return lfilter([1], [1, -correlation], steps)
