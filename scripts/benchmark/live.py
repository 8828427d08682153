"""The replay and `auto` against the real Charm++ runtime, on the programs of examples/live."""

import json
import math
import os
import re
import sys
import time
from importlib.util import find_spec
from itertools import permutations, product
from pathlib import Path

import numpy as np
import psutil

from trimtab import api

EXAMPLES = Path(__file__).parents[2] / "examples/live"
PACES = {"hotspot": (1, 6), "refinement": (4, 24)}
"""Each program's slow and quick change of load."""
SMALL_KB, LARGE_KB = 64, 4096
REPLAYED_AS = {"none": "none", "RefineLB": "refine", "GreedyRefineLB": "greedy-refine-v8", "GreedyLB": "greedy"}
CALIBRATED_ON = "GreedyLB"
"""It moves most, as the manual advises for a run that is to show the costs."""
REPEATS = 3
LONGEST_S = 8
"""The runtime's balancers have lost with large objects if they run this long after the first phase, and are stopped."""
CLEAR = 1.1
"""Two balancers are in a clear order if one takes this many times as long."""


def rows(work, _):
    if not find_spec("charm4py"):
        print("skipped: charm4py is not here; `scripts/setup dev` installs it")
        return
    ratios = []
    for program, kilobytes in product(PACES, (SMALL_KB, LARGE_KB)):
        for pace in PACES[program]:
            case = (program, kilobytes, pace)
            live_s = _medians_s(work, case, [*REPLAYED_AS, "auto"])
            yield f"{program}, {kilobytes} kB, pace {pace}: no balancing", live_s["none"], None, "s"
            ratios.append(100 * live_s["auto"] / min(live_s[balancer] for balancer in REPLAYED_AS))
            yield "  auto", ratios[-1], 105, "% of best"
            yield from (_calibrated if kilobytes == SMALL_KB else _default_advice)(work, case, live_s)
    yield "auto, geometric mean", np.exp(np.log(ratios).mean()), 100, "% of best"


def _calibrated(work, case, live_s):
    for source in (name for name in REPLAYED_AS if name != "none"):
        replayed = api.replay(_trace(work, case, source, 0), strategies=[*REPLAYED_AS.values()], causal_only=True)
        totals = replayed.tables["totals"].set_index("strategy")["total_time"]
        predicted_s = {balancer: totals[strategy] for balancer, strategy in REPLAYED_AS.items()}
        error = max(abs(predicted_s[balancer] / live_s[balancer] - 1) for balancer in REPLAYED_AS if balancer != source)
        clear = [(one, other) for one, other in permutations(REPLAYED_AS, 2) if live_s[one] > CLEAR * live_s[other]]
        wrong = sum(predicted_s[one] <= predicted_s[other] for one, other in clear)
        targets = (15, 0) if source == CALIBRATED_ON else (None, None)
        yield f"  calibrated on {source}, the worst error", 100 * error, targets[0], "%"
        yield "    clear orders that it gets wrong", wrong, targets[1], ""


def _default_advice(work, case, live_s):
    advice = api.replay(_trace(work, case, "none", 0), causal_only=True).summary["recommended"]
    yield "  moves of the default advice", advice["migrations"], None, ""
    if advice["strategy"] != "none":
        assert advice["budget"] == "unlimited", "the examples take no budget"
        [advised_s] = _medians_s(work, case, [advice["strategy"]]).values()
        yield "  the default advice", 100 * advised_s / live_s["none"], 105, "% of none"


def _trace(work, case, balancer, repeat):
    return work / "-".join(map(str, (*case, balancer, repeat)))


def _medians_s(work, case, balancers):
    """The balancers take turns, so that the host's drift falls on each alike. One that was stopped is not run again."""
    times_s = {balancer: [] for balancer in balancers}
    for repeat, balancer in product(range(REPEATS), balancers):
        if math.inf not in times_s[balancer]:
            times_s[balancer].append(_run_s(case, balancer, _trace(work, case, balancer, repeat)))
    return {balancer: np.median(own) for balancer, own in times_s.items()}


def _run_s(case, balancer, trace):
    program, kilobytes, pace = case
    log = trace.with_name(f"{trace.name}.log")
    command = [EXAMPLES / "launch", EXAMPLES / f"{program}.py", balancer, str(kilobytes), str(pace), trace]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    if not log.exists():  # the default advice may be a balancer that has run already
        with log.open("w") as output, psutil.Popen(command, stdout=output, env=environment) as run:
            while run.poll() is None and not (trace / "phases.csv").exists():
                time.sleep(0.1)
            try:
                assert run.wait(LONGEST_S if kilobytes == LARGE_KB and balancer.endswith("LB") else None) == 0, log
            except psutil.TimeoutExpired:
                _stop([run, *run.children(recursive=True)])
    found = re.search(r"\{.*total_s.*\}", log.read_text())
    return json.loads(found[0])["total_s"] if found else math.inf


def _stop(processes):
    for process in processes:
        process.kill()
    psutil.wait_procs(processes, LONGEST_S)
