from trimtab.studies.needs import Balancers, LoadsTrace, Need, Threads
from trimtab.studies.replay.options import ReplayOptions
from trimtab.studies.study import Study


def _needs(options: ReplayOptions) -> dict[str, Need]:
    return {
        "balancers": Balancers(options.strategies),
        "trace": LoadsTrace(options.trace, options.format, selection=options),
        "threads": Threads(),
    }


STUDY = Study(
    name="replay",
    options=ReplayOptions,
    needs=_needs,
    description="Load-balancing traces to replay, by name.",
    rule="replay_trace",
    target="replay",
    order=30,
    threads=8,
)
