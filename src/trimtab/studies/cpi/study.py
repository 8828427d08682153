from trimtab.measure.settings.options import Campaign
from trimtab.studies.cpi.options import Cpi
from trimtab.studies.needs import CountsFiles, LabelledFile, Need, Records
from trimtab.studies.study import Study


def _needs(options: Cpi) -> dict[str, Need]:
    if options.counts:
        return {"runs": CountsFiles([LabelledFile(entry.source, entry.columns) for entry in options.counts])}
    return {"runs": Records(options.campaign)}


STUDY = Study(
    name="cpi",
    options=Cpi,
    needs=_needs,
    description="CPI studies, by name.",
    rule="analyse_cpi",
    target="cpi",
    order=10,
    not_in_command=frozenset(Campaign.model_fields),  # `trimtab measure` has these
)
