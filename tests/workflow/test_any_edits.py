"""After any edits, with runs between them, results/ is what a fresh run gives, and measurements/ has only grown."""

import os
import random
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from support import contents, needs, study, trimtab, write

pytestmark = [needs("cc"), pytest.mark.slow]
SEEDS = range(int(os.environ.get("TRIMTAB_TEST_SEEDS", 2)))
ROUNDS = 3
DAY_S = 86_400
PARTS = ("own", "library", "module", "linked", "hidden", "variable")
PROGRAM = f"""#!/bin/sh
module=$("{sys.executable}" -S -B main.py)
echo '{{"elapsed_s": '%d$(./calls-library)$module$(cat data/sub/n data/.n)$OMP_NUM_THREADS'}}'
"""
"""Each digit of the time that it reports comes from one of PARTS."""


class Folder:
    """A study, and the edits that a user can make to it. Every edit of a file keeps its size."""

    def __init__(self, path, seed):
        self.path = path
        self.random = random.Random(seed)
        measured = {"workloads": [], "commands": {"p": {"run": ["./program"]}}, "repeats": 1, "frequencies": "none"}
        self.config = {
            "imbalance": {"file": {"trace": "t.csv", "models": ["homogeneous"]}},
            "balance": {"folder": {"trace": "loads", "strategy": "none"}},
            "cpi": {"mine": measured},
        }
        self.edit_a_trace()
        self.edit_a_folder()
        self.digits = {}
        self.variables = dict(os.environ)
        write(path / "main.py", "import module\nprint(module.N)\n")
        (path / "data").mkdir()
        (path / "data/sub").symlink_to("../first")
        for edit in (self.rebuild, self.rebuild_a_library, self.edit_a_module, self.point_a_link_elsewhere):
            edit()
        self.edit_a_hidden_file()
        self.change_a_variable()
        source = '#include <stdio.h>\nint n(void); int main() { printf("%d", n()); }'
        self.compile(source, "-o", "calls-library", "-L.", "-ln", "-Wl,-rpath,$ORIGIN")

    def compile(self, source, *options):
        subprocess.run(["cc", "-xc", "-", "-xnone", *options], input=source, text=True, cwd=self.path, check=True)

    def new_digit(self, part):
        self.digits[part] = self.random.choice([digit for digit in (1, 2, 3) if digit != self.digits.get(part)])
        return self.digits[part]

    def run(self, *arguments, cwd=None):
        return trimtab("run", *arguments, cwd=cwd or study(self.path, **self.config), env=self.variables)

    def any_time(self):
        return self.random.choice([0, time.time() - DAY_S, time.time(), time.time() + DAY_S])

    def replace(self, name, text):
        path = self.path / name
        when = self.random.choice([path.stat().st_mtime, self.any_time()]) if path.exists() else time.time()
        os.utime(write(path, text), (when, when))

    def edit_a_trace(self):
        self.replace("t.csv", f"resource,start_ms,end_ms\na,0,{self.random.randint(2, 4)}\nb,0,1\n")

    def edit_a_folder(self):
        self.replace("loads/objects.csv", f"object,pe,load\na,0,{self.random.randint(2, 4)}\nb,1,1\n")

    def add_or_remove_a_file(self):
        pes = self.path / "loads/pes.csv"
        if pes.exists():
            pes.unlink()
        else:
            self.replace("loads/pes.csv", "pe\n0\n1\n2\n")

    def rebuild(self):
        self.replace("program", PROGRAM % self.new_digit("own"))
        (self.path / "program").chmod(0o755)

    def rebuild_a_library(self):
        self.compile(f"int n(void) {{ return {self.new_digit('library')}; }}", "-shared", "-fPIC", "-o", "libn.so")

    def edit_a_module(self):
        self.replace("module.py", f"N = {self.new_digit('module')}\n")

    def edit_a_linked_file(self):
        self.replace("data/sub/n", str(self.new_digit("linked")))

    def point_a_link_elsewhere(self):
        link = self.path / "data/sub"
        target = "second" if link.readlink().name == "first" else "first"
        write(self.path / target / "n", str(self.new_digit("linked")))
        link.unlink()
        link.symlink_to(f"../{target}")

    def edit_a_hidden_file(self):
        self.replace("data/.n", str(self.new_digit("hidden")))

    def change_a_variable(self):
        self.variables["OMP_NUM_THREADS"] = str(self.new_digit("variable"))

    def change_the_repeats(self):
        self.config["cpi"]["mine"]["repeats"] = self.random.randint(1, 3)

    def change_an_option(self):
        self.config["imbalance"]["file"]["step_ms"] = self.random.choice([0.5, 1, 2])

    def change_the_title(self):
        self.config["title"] = f"{{{self.random.random()}}}"

    def add_or_remove_a_figure(self):
        if not self.config.pop("figures", None):
            self.config["figures"] = {"f": {"kind": "busy-by-resource", "data": "imbalance/file"}}

    def shuffle_time_stamps(self):
        for path in sorted(self.path.rglob("*")):
            if self.random.random() < 0.5 and "log" not in path.parts:
                os.utime(path, (self.any_time(),) * 2)

    def damage_a_result(self):
        files = sorted(self.path.glob("results/*/*/*.csv"))
        if files:
            self.replace(self.random.choice(files), "damaged")

    def forget_the_state(self):
        shutil.rmtree(self.path / ".snakemake", ignore_errors=True)

    def run_a_part(self):
        target = self.random.choice(["results/imbalance/file", "results/balance/folder", "cpi", "--dry-run"])
        self.run(target)

    EDITS = (
        edit_a_trace,
        edit_a_folder,
        add_or_remove_a_file,
        rebuild,
        change_the_repeats,
        change_an_option,
        change_the_title,
        add_or_remove_a_figure,
        shuffle_time_stamps,
        damage_a_result,
        forget_the_state,
        run_a_part,
    )
    UNDECLARED_EDITS = (
        rebuild_a_library,
        edit_a_module,
        edit_a_linked_file,
        point_a_link_elsewhere,
        edit_a_hidden_file,
        change_a_variable,
    )


def results(folder):
    return {name: data for name, data in contents(folder / "results").items() if not name.startswith("logs/")}


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_those_of_a_fresh_run(seed, tmp_path):
    folder = Folder(tmp_path / "edited", seed)
    folder.run()
    for number in range(ROUNDS):
        records = contents(folder.path / "measurements")
        # One of those a round, so that no other hides it.
        edits = folder.random.sample(Folder.EDITS, 5)
        undeclared = Folder.UNDECLARED_EDITS[(seed * ROUNDS + number) % len(Folder.UNDECLARED_EDITS)]
        edits.insert(folder.random.randint(0, len(edits)), undeclared)
        print([edit.__name__ for edit in edits])
        for edit in edits:
            edit(folder)
        folder.run()
        trimtab("clean", cwd=folder.path)
        assert records.items() <= contents(folder.path / "measurements").items()
        seconds = pd.read_csv(folder.path / "results/cpi/mine/runs.csv")["elapsed_s"].to_list()
        assert (
            seconds
            == [int("".join(str(folder.digits[part]) for part in PARTS))] * folder.config["cpi"]["mine"]["repeats"]
        )

        fresh = tmp_path / f"fresh-{number}"
        shutil.copytree(folder.path, fresh, symlinks=True, ignore=shutil.ignore_patterns("results", ".snakemake"))
        folder.run(cwd=fresh)
        ours, theirs = results(folder.path), results(fresh)
        assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
