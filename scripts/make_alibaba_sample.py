"""Generate a small, synthetic trace in the layout of Alibaba's v2018 tables. No value comes from the real one.

usage: .venv/bin/python scripts/make_alibaba_sample.py DIR
"""

import gzip
import sys
from pathlib import Path

import numpy as np

MACHINES, CONTAINERS, TASKS = 16, 32, 240
START, END = 172_800, 180_000


def batch_work(rng, tables, cores):
    """Attempts land on machines unevenly. Adds their load to `cores`, by machine and second."""
    popularity = rng.dirichlet(np.full(MACHINES, 4.0))
    for job in range(TASKS):
        begin, count, plan = rng.integers(START - 600, END), rng.integers(5, 45), rng.choice([100, 200, 400])
        life, ends = rng.lognormal(5.6, 0.7), []
        for _ in range(count):
            machine, start = rng.choice(MACHINES, p=popularity), begin + rng.integers(30)
            end, cpu = start + int(life * rng.uniform(0.6, 1.4)), int(plan * rng.uniform(0.3, 1.1))
            failed, memory = rng.random() < 0.02, round(rng.uniform(0.1, 0.9), 2)
            usage = ["", "", "", ""] if failed else [cpu, cpu + 20, memory, memory]
            name = f"ins_{len(tables['batch_instance'])}"
            status = "Failed" if failed else "Terminated"
            tables["batch_instance"].append(
                [name, "M1", f"j_{job}", 1, status, start, end, f"m_{machine + 1}", 1, 1, *usage]
            )
            cores[machine, max(0, start - START) : max(0, end - START)] += cpu / 100
            ends.append(end)
        tables["batch_task"].append(["M1", count, f"j_{job}", 1, "Terminated", begin, max(ends), plan, 1.0])


def containers(rng, tables, cores):
    """A container's CPI rises once its machine is more than half full."""
    for number in range(CONTAINERS):
        machine, application = number % MACHINES, number % 3
        names = [f"c_{number + 1}", f"m_{machine + 1}"]
        tables["container_meta"].append([*names, 0, f"app_{application + 1}", "started", 800, 800, 3.13])
        for time in range(START, END, 60):
            percent = int(rng.integers(20, 50))
            cores[machine, time - START : time - START + 60] += 8 * percent / 100
            crowding = max(0, cores[machine, time - START] / 96 - 0.5)
            cpi = round((1 + 0.3 * application) * (1 + crowding) * rng.normal(1, 0.04), 2)
            tables["container_usage"].append([*names, time, percent, 60, cpi, "", "", 1, 1, 3])


def machines(rng, tables, cores):
    for machine in range(MACHINES):
        tables["machine_meta"].append([f"m_{machine + 1}", 0, machine // 8 + 1, 1, 96, 100, "USING"])
        for time in range(START, END, 60):
            if machine != 5 or not 175_000 < time < 176_500:  # one gap, as the real table has many
                percent = min(
                    100, int(cores[machine, time - START : time - START + 60].mean() / 0.96 + rng.uniform(3, 7))
                )
                tables["machine_usage"].append(
                    [f"m_{machine + 1}", time, percent, 80, "", "", 30, 25, rng.choice([4, 5, -1])]
                )


def main(folder):
    names = ("machine_meta", "machine_usage", "container_meta", "container_usage", "batch_task", "batch_instance")
    rng, tables, cores = np.random.default_rng(2018), {name: [] for name in names}, np.zeros((MACHINES, END - START))
    for part in (batch_work, containers, machines):
        part(rng, tables, cores)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
