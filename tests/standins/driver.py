"""Stands in for `sudo tee` and for a strict cpufreq driver: it refuses what a kernel may refuse.

The write whose number is in the file STANDIN_FAIL_AT fails, once.
"""

import os
import sys
from pathlib import Path

path, value = Path(sys.argv[1]), sys.stdin.read()
countdown = Path(os.environ.get("STANDIN_FAIL_AT", "/nonexistent"))
if countdown.exists():
    left = int(countdown.read_text()) - 1
    countdown.write_text(str(left))
    if left == 0:
        sys.exit("Input/output error")


def read(name):
    return (path.parent / name).read_text().strip()


if path.name == "scaling_min_freq" and int(value) > int(read("scaling_max_freq")):
    sys.exit("Invalid argument: the minimum is above the maximum")
if path.name == "scaling_max_freq" and int(value) < int(read("scaling_min_freq")):
    sys.exit("Invalid argument: the maximum is below the minimum")
if path.name == "energy_performance_preference" and read("scaling_governor") == "performance":
    sys.exit("Device or resource busy")
if path.name == "scaling_setspeed" and read("scaling_governor") != "userspace":
    sys.exit("Invalid argument: the governor is not userspace")
preference = path.parent / "energy_performance_preference"
if path.name == "scaling_governor" and value.strip() == "performance" and preference.exists():
    preference.write_text("performance\n")
path.write_text(value)
