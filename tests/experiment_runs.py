"""The runs of an experiment, made by hand in the shape in which they are collected."""

import random

import pandas as pd

from trimtab.model.runs import Runs
from trimtab.studies.experiments.options import WORKLOAD, Experiment
from trimtab.studies.experiments.run import run


def options_of(scan=None, **keys):
    return Experiment.model_validate(
        {"run": ["app", *(f"{{{name}}}" for name in scan or {})], "scan": as_text(scan or {}), **keys}
    )


def as_text(scan):
    return {name: [str(value) for value in values] for name, values in scan.items()}


def campaign(host="here", cpus=64, model="a CPU", advice=()):
    return {
        "host": {"name": host, "cpu_model": model, "cpu": 0},
        "cpus": list(range(cpus)),
        "method": {"advice": list(advice)},
    }


def counts_of(options, measure):
    """`measure` takes a run's scan values and `repeat`, and gives its time, or its columns."""
    planned = [(point, repeat) for point in options.points() for repeat in range(1, options.repeats + 1)]
    random.Random(0).shuffle(planned)
    rows = []
    for at, (point, repeat) in enumerate(sorted(planned, key=lambda one: one[1])):
        measured = measure(**dict(point), repeat=repeat)
        rows.append(
            {"workload": WORKLOAD, "host": "here", "antagonist": "false", "experiment": "sweep", "events": "alone"}
            | {"clock_level": "unpinned", "repeat": repeat, "attempt": 1, "basis": "timed", "elapsed_s": 1.0}
            | dict.fromkeys(["instructions", "cycles", "ref_cycles", "requested_ghz", "nominal_ghz"], float("nan"))
            | {"cpu_s": 1.0, "max_rss_bytes": 1e6, "others_cpus": 0.0, "valid": True, "reason": ""}
            | {"record": f"run-{at:05d}-1", **options.size_at(point), **dict(point)}
            | (measured if isinstance(measured, dict) else {"elapsed_s": measured})
        )
    return pd.DataFrame(rows)


def analysed(options, counts, metrics=(), campaigns=None, recorded=None, notes=()):
    """`recorded` takes a row of the counts, and gives the result of `imbalance` for its recording."""
    recordings = {row["record"]: row for _, row in counts[counts["valid"]].iterrows()} if recorded else {}
    runs = Runs(counts, None, campaigns or [campaign()], list(notes), list(options.scan), [], list(metrics), recordings)
    return run(options, runs, recorded)


def experiment(scan, measure, metrics=(), campaigns=None, recorded=None, **keys):
    options = options_of(scan, **{"repeats": 5, **keys})
    return analysed(options, counts_of(options, measure), metrics, campaigns, recorded)
