from trimtab.measure.settings.options import Clocks
from trimtab.studies.needs import Records
from trimtab.studies.study import Study

STUDY = Study(
    name="clocks",
    options=Clocks,
    needs=lambda options: {"records": Records(options)},
    description="Clock checks, by name.",
    rule="analyse_clocks",
    target="clocks",
    order=20,
    not_in_command=frozenset({"series", "nodes"}),
    command_defaults={"frequencies": "none"},  # a look at the clocks changes nothing unasked
)
