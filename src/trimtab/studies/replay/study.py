from trimtab.studies.needs import LoadsTrace, for_balancing
from trimtab.studies.replay.options import ReplayOptions
from trimtab.studies.study import Study

STUDY = Study(
    name="replay",
    options=ReplayOptions,
    needs=lambda options: for_balancing(options.strategies, LoadsTrace(options.trace, options.format, options)),
    description="Load-balancing traces to replay, by name.",
    rule="replay_trace",
    target="replay",
    order=30,
    threads=8,
)
