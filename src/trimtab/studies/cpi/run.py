from trimtab.model.result import Result
from trimtab.model.runs import Runs
from trimtab.studies.cpi.analysis import analyse_cpi
from trimtab.studies.cpi.options import Cpi
from trimtab.studies.cpi.production.tables import add_watched


def run(options: Cpi, runs: Runs) -> Result:
    if runs.counts.empty:
        return Result("cpi", {}, notes=runs.notes)
    by = list(options.by)
    if by and len(runs.campaigns) > 1:  # whatever the grouping, records of different nodes are never pooled
        by += ["host", "machine"]
    result = analyse_cpi(runs.counts, by, runs.samples, runs.labels)
    if runs.campaigns:
        result.summary["campaigns"] = runs.campaigns
    add_watched(result, runs.watched)
    result.notes += runs.notes
    return result
