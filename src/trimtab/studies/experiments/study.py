from trimtab.studies.experiments.options import Experiment
from trimtab.studies.needs import Analysis, Records
from trimtab.studies.study import Study

STUDY = Study(
    name="experiments",
    options=Experiment,
    needs=lambda options: {"runs": Records(options.campaign), "imbalance": Analysis("imbalance")},
    description="Programs to build, run over a scan and compare, by name.",
    rule="analyse_experiment",
    target="experiments",
    order=5,
)
