"""Speed and quality against the targets. Times are CPU seconds, user plus system, in yardsticks (Y)."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import budgets
import causal
import causes
import growth
import live
import long_traces
import make_inputs
import pandas as pd
import placements
import production
import recording
import short_runs
import start_up
from timing import command, compute, generated

from trimtab.analysis.placements.known_loads import balance_phase
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates, winner
from trimtab.readers.traces import read_loads, read_tasks
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

VT = "nolb-8color-16nodes-every50phases"


def balancers(work, _):
    small = read_loads(generated(work, "loads", 100_000, 1024)).phase(0)
    large = read_loads(path := generated(work, "loads", 1_000_000, 16384)).phase(0)
    yield "greedy-refine, 100,000 objects, compute", compute(lambda: Candidates(Problem.of(small)).table()), 3, "Y"
    for threads in (1, 2):
        began, cpu = time.monotonic(), time.process_time()
        Candidates(Problem.of(large)).table(threads=threads)
        yield f"greedy-refine, a million, {threads} threads, compute", time.process_time() - cpu, 50, "Y"
        yield "  wall time", time.monotonic() - began, None, "s"
    yield "  the command's peak memory", command("balance", path, "--strategy", "greedy-refine")[1], 1000, "MB"
    for budget in ("1%", "5%", "100%"):
        seconds = compute(lambda budget=budget: built_in("trim").place(Problem.of(large), Limits(budget), 0))
        yield f"trim, a million, budget {budget}, compute", seconds, 8, "Y"
    candidates = Candidates(problem := Problem.of(small))
    theirs = problem.max_load(candidates.mapping(winner(candidates.table(), len(small.load))))
    ours = balance_phase(small, built_in("trim"), Limits(max_load=theirs)).summary
    assert ours["reached_load"]
    yield "trim to greedy-refine's load, 100,000 objects", ours["migrations"], 4200, "migrations"


def vt(_, data):
    if not (data / VT).exists():
        print(f"skipped: {data / VT} is not here")
        return
    for strategy in ("greedy-refine", "trim"):
        yield f"vt, 20 phases, {strategy}, command", command("balance", data / VT, "--strategy", strategy)[0], 10, "Y"
    lbaf = pd.read_csv(data / "lbaf_results.csv").query("dataset == @VT and repeat == 0").set_index("phase")
    rows = [
        balance_phase(phase, built_in("trim"), Limits(max_load=lbaf["final_max_load"][phase.id])).summary
        for phase in read_loads(data / VT)
    ]
    assert all(row["reached_load"] for row in rows)
    yield "trim to LBAF's loads, 20 phases", sum(row["migrations"] for row in rows), 385, "migrations"


def metrics(work, _):
    tasks = read_tasks(path := generated(work, "tasks", 1_000_000))
    for model, target in (("homogeneous", 0.5), ("heterogeneous", 2)):
        options = ImbalanceOptions(step_ms=100, models=model)
        yield (
            f"{model} metrics, a million tasks, compute",
            compute(lambda options=options: of_workers(tasks, options)),
            target,
            "Y",
        )
    seconds, megabytes = command("imbalance", path, "--step", 100)
    yield "all three families, command", seconds, 12, "Y"
    yield "  peak memory", megabytes, 600, "MB"
    yield (
        "  ten times the tasks",
        command("imbalance", generated(work, "tasks", 10_000_000), "--step", 100)[0] / seconds,
        12,
        "times",
    )


def alibaba(work, _, rows=10_000_000):
    seconds, megabytes = command("convert", generated(work, "alibaba", rows))
    yield f"convert Alibaba, {rows:,} rows, command", seconds, 45 * rows // 10_000_000, "Y"
    yield "  peak memory", megabytes, 1000, "MB"


GROUPS = {
    "help": lambda *_: [("trimtab --help", min(command("--help", out=False)[0] for _ in range(3)), 1, "Y")],
    "balancers": balancers,
    "vt": vt,
    "placements": placements.rows,
    "causal": causal.rows,
    "metrics": metrics,
    "causes": causes.rows,
    "long": long_traces.rows,
    "recording": recording.rows,
    "production": production.rows,
    "alibaba": alibaba,
    "start-up": start_up.rows,
    "short-runs": short_runs.rows,
    "live": live.rows,
    "budgets": budgets.rows,
    "alibaba-100m": lambda work, data: alibaba(work, data, 100_000_000),
    "growth": growth.rows,
    "long-10x": long_traces.tenfold_rows,
    "long-recording": long_traces.recording_rows,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", default=list(GROUPS)[:-6], help=f"of {', '.join(GROUPS)}; the last six on request"
    )
    parser.add_argument("--vt", type=Path, default=Path("../shared/data/vt"), help="the folder of LBAF's data sets")
    arguments = parser.parse_args()
    yardstick = make_inputs.yardstick()
    missed = False
    print(f"Y = {yardstick:.3f} s")
    with tempfile.TemporaryDirectory(prefix="trimtab-bench-") as work:
        for group in arguments.groups:
            for name, measured, target, unit in GROUPS[group](Path(work), arguments.vt):
                value = measured / yardstick if unit == "Y" else measured
                line = f"{name:58}{value:9.2f} {unit:11}"
                if target is not None:
                    line += f"target {target}"
                    if value > target:
                        line += "  MISSED"
                        missed = True
                print(line, flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
