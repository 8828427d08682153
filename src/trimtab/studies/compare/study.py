from trimtab.studies.compare.options import Compare
from trimtab.studies.needs import Results
from trimtab.studies.study import Study

STUDY = Study(
    name="compare",
    options=Compare,
    needs=lambda options: {"runs": Results("imbalance", options.runs, or_of="cpi")},
    description="Lists of `imbalance` studies, or of `cpi` studies, to set side by side, by name.",
    rule="compare_runs",
    target="imbalance",
    order=60,
    not_in_command=frozenset({"parts"}),
)
