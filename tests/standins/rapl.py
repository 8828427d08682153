"""Stands in for powercap: two packages, whose counters wrap at 100 J, and zones that must not be added to them."""

from support import write

RANGE_UJ = 100_000_000
ZONES = {
    "intel-rapl:0": "package-0",
    "intel-rapl:0:0": "core",
    "intel-rapl:0:1": "dram",
    "intel-rapl:1": "package-1",
    "intel-rapl:2": "psys",
    "intel-rapl-mmio:0": "package-0",
}
COUNTED_ZONES = 3
USE = f"""#!/bin/sh
# usage: use MICROJOULES, which every zone then has used
for counter in "$TRIMTAB_SYSFS"/class/powercap/*/energy_uj; do
    read -r before <"$counter"
    echo $(((before + $1) % {RANGE_UJ})) >"$counter.new" && mv "$counter.new" "$counter"
done
"""


def fake_rapl(tree):
    """Returns the program that uses energy."""
    for folder, name in ZONES.items():
        for file, value in {"name": name, "energy_uj": RANGE_UJ - 5_000_000, "max_energy_range_uj": RANGE_UJ}.items():
            write(tree / "class/powercap" / folder / file, f"{value}\n")
    program = write(tree.parent / "use", USE)
    program.chmod(0o755)
    return program
