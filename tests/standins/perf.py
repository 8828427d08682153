"""Stands in for `perf stat`: runs the workload, and prints counts from a model and the sysfs tree's frequency.

STANDIN holds words that choose its behaviour: user-only, no-ref-cycles, no-mperf, no-branch-misses, hybrid,
ignores-limit, rounds-up, slows-under-load, multiplexes, throttles, no-control (as before 5.10).
With STANDIN_SLOW_CPU set, that CPU runs at 1 GHz.
"""

import math
import os
import random
import re
import subprocess
import sys
import threading
from pathlib import Path

NOMINAL_GHZ = 2.0
MODEL = {"compute": (1.0, 0.0), "chase": (0.1, 20.0), "stream": (1.0, 0.5)}  # core cycles and stall ns an instruction
ANTAGONIST_STALL = 1.4
INTERVALS = 12
EXTRAS = {"cache-misses": 1000, "cache-references": 2000, "branches": 3000, "page-faults": 7}  # in each interval
COUNTERS = 4  # for the hardware events among those, and the CPI group
PERFORMANCE_STEP_GHZ = 0.0265
START_UP_SHARE = 0.01  # of a run that is counted from its start, spent in the kernel


def frequency_ghz(behaviour, workload):
    root = Path(os.environ["TRIMTAB_SYSFS"]) / "devices/system/cpu"
    if "throttles" in behaviour:
        for counter in root.glob("cpu*/thermal_throttle/core_throttle_count"):
            counter.write_text(f"{int(counter.read_text()) + 1}\n")
    if {os.environ.get("STANDIN_SLOW_CPU")} == set(map(str, os.sched_getaffinity(0))):
        return 1.0
    policies = list(root.glob("cpufreq/policy*"))
    if "ignores-limit" in behaviour or not policies:
        return 3.0
    # The fastest of the siblings sets their shared clock.
    ghz = int(os.environ.get("STANDIN_KHZ", max(map(policy_khz, policies)))) / 1e6
    if "rounds-up" in behaviour:
        ghz = math.ceil(ghz / PERFORMANCE_STEP_GHZ) * PERFORMANCE_STEP_GHZ
    return 0.9 * ghz if "slows-under-load" in behaviour and "compute" not in workload else ghz


def policy_khz(policy):
    limit = int((policy / "scaling_max_freq").read_text())
    if limit == 2_401_000:  # ACPI's name for turbo
        return 3_000_000 if int((policy / ".turbo").read_text()) else 2_400_000
    return limit


def has_antagonist(workload):
    wanted = b"".join(word.encode() + b"\0antagonist" for word in workload if word.endswith("/workloads"))
    listing = subprocess.run("cat /proc/[0-9]*/cmdline", shell=True, capture_output=True).stdout
    return bool(wanted) and wanted in listing


def rows(events, workload, behaviour, grouped, marks_region):
    name = next((word for word in workload if word in MODEL), "compute")
    core, stall = MODEL[name]
    ghz, instructions = frequency_ghz(behaviour, workload), 10**8
    stall *= ANTAGONIST_STALL if has_antagonist(workload) else 1
    filler = "stalled-cycles-frontend" if "no-branch-misses" in behaviour else "branch-misses"
    in_kernel = START_UP_SHARE if "user-only" in behaviour and not marks_region else 0
    overbooked = sum(filler in event for event in events) > 8 or "multiplexes" in behaviour
    on_counters = [event for event in events if not re.match("task-clock|page-faults|msr/", event)]
    overbooked |= len(on_counters) > COUNTERS and any(name in event for name in EXTRAS for event in events)
    for interval in range(INTERVALS):
        nanoseconds = instructions * (core / ghz + stall) * (1 + 0.004 * (interval % 3 - 1))
        counts = {
            "cycles": nanoseconds * ghz * (1.1 if overbooked and not grouped else 1),
            "instructions": instructions,
        }
        counts |= {"task-clock": nanoseconds * (1 + in_kernel), filler: random.randrange(99)} | EXTRAS
        counts |= {} if "no-ref-cycles" in behaviour else {"ref-cycles": nanoseconds * NOMINAL_GHZ}
        counts |= {} if "no-mperf" in behaviour else {"mperf": nanoseconds * NOMINAL_GHZ}
        for event in events:
            base = re.sub(r"^\w+/|[/:]u?$", "", event)
            assert ("hybrid" in behaviour) == event.startswith("cpu_core/") or base in ("task-clock", "mperf")
            shown = event + ":u" * ("user-only" in behaviour and not event.endswith("u"))
            running = "40.00" if overbooked and base != "task-clock" else "100.00"
            value = f"{round(counts[base])};" if base in counts else "<not supported>;"
            yield (interval + 1) * nanoseconds / 1e9, f"{value};{shown};1000;{running};;"


def answer(control):
    """As perf does, to each line in the first FIFO. What is counted comes from the model all the same."""
    commands, answers = (os.open(path, os.O_RDWR) for path in control.removeprefix("fifo:").split(","))
    while os.read(commands, 100):
        os.write(answers, b"ack\n\0")


def main(arguments):
    if arguments == ["--version"]:
        return print("perf version stand-in")
    is_old = "no-control" in os.environ.get("STANDIN", "")
    if arguments == ["stat", "-h"]:
        sys.exit("" if is_old else "        --control <fd:ctl-fd[,ack-fd] or fifo:ctl-fifo[,ack-fifo]>")
    options, workload = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    if "--control" in options:
        if is_old:
            sys.exit("  Error: unknown option `control'")
        threading.Thread(target=answer, args=[options[options.index("--control") + 1]], daemon=True).start()
    subprocess.run(workload)
    listed = options[options.index("-e") + 1]
    events = re.sub("[{}]", "", listed).split(",")
    found = list(rows(events, workload, os.environ.get("STANDIN", "").split(), "{" in listed, "--control" in options))
    times = [max(time for time, _ in found[: at + 1][:: len(events)]) for at in range(len(found))]
    lines = [f"{time:.9f};{row}" for time, (_, row) in zip(times, found, strict=True)]
    whole = [row for _, row in found[len(events) : 2 * len(events)]]
    if "-G" in options:
        cgroups = [options[at + 1].partition(",")[0] for at, word in enumerate(options) if word == "-G"]
        lines = [line.replace(";1000;", f";{cgroup};1000;") for line in lines for cgroup in cgroups]
    Path(options[options.index("-o") + 1]).write_text("\n".join(lines if "-I" in options else whole) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
