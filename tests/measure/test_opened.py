"""What a workload is seen to rest on, though no config names it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs, write

from trimtab.host import tracer
from trimtab.measure.running.launching import Launching
from trimtab.measure.running.placement import CpuRoles
from trimtab.measure.running.rehearsal import rehearse
from trimtab.measure.settings.options import Campaign
from trimtab.storage.checksums import Checksums

pytestmark = needs("cc", "taskset")
PYTHON = [sys.executable, "-S"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("data/a.csv", "data/b.csv", "data/notes.txt", "data/.hidden", "../outside"):
        write(tmp_path / "study" / name, "1\n")
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def rehearsal(run, **command):
    run = ["sh", "-c", run] if isinstance(run, str) else run
    settings = Campaign(commands={"w": {"run": run, **command}}, timeout_s=30)
    [found] = rehearse(
        settings, CpuRoles(sorted(os.sched_getaffinity(0)), [], {}), Launching(Path(), None), [], [], Checksums()
    )
    return found


def changes(found):
    return found.opened.changed(Checksums(), on_its_host=True) + found.opened.missing() + found.changed_variables()


def compiled(source, *options):
    subprocess.run(["cc", "-xc", "-", "-xnone", *options], input=source, text=True, check=True)


@pytest.mark.parametrize(
    ("script", "edited", "counts"),
    [
        ("cat data/.hidden", "data/.hidden", True),
        ("cd data; cat ../../outside", "../outside", True),
        ("cat <>data/a.csv", "data/a.csv", True),  # as Fortran opens its input
        ("test ! -e tuning.cfg || cat tuning.cfg", "tuning.cfg", True),
        ("cat data/*.csv", "data/c.csv", True),
        ("cat data/*", "data/other.kind", True),
        ("(sleep 0.05; cat data/a.csv) & wait", "data/a.csv", True),
        ("cat data/*.csv", "data/more-notes.txt", False),
        ("cat data/a.csv", "data/b.csv", False),
        ("date >>data/notes.txt", "data/notes.txt", False),
        ("date >made; cat made", "made", False),
    ],
)
def test_an_edit_counts_if_it_could_change_the_run(script, edited, counts):
    found = rehearsal(script)
    assert (changes(found), found.opened.gaps) == ([], [])
    write(Path(edited), "2\n")
    assert [Path(name).resolve() for name in changes(found)] == [Path(edited).resolve()] * counts


def test_a_linked_library_and_a_static_programs_file():
    compiled("int n(void) { return 0; }", "-shared", "-fPIC", "-o", "libn.so")
    compiled("int n(void); int main() { return n(); }", "-o", "linked", "-L.", "-ln", "-Wl,-rpath,$ORIGIN")
    compiled('#include <fcntl.h>\nint main() { return open("data/a.csv", 0) < 0; }', "-static", "-o", "static")
    found = rehearsal("./linked && ./static")
    assert [name for name in found.opened.files if name[0] not in "/~"] == ["data/a.csv", "libn.so", "linked", "static"]


def test_a_module_counts_though_python_reads_its_cache_and_a_new_script_beside_it_does_not():
    write(Path("kernel.py"), "N = 1\n")
    command = [*PYTHON, str(write(Path("bench.py"), "import kernel\n"))]
    subprocess.run(command, check=True)
    found = rehearsal(command)
    write(Path("plot.py"), "")
    write(Path("kernel.py"), "N = 2\n")
    assert changes(found) == ["kernel.py"]


def test_the_set_up_is_followed_and_its_product_is_no_input():
    found = rehearsal("cat copy", setup=["cp", "data/a.csv", "copy"], ignore=["/usr", "/lib", "/etc", "/bin", "~"])
    assert [name for name in found.opened.files if not name.startswith("/")] == ["data/a.csv"]


def test_another_program_of_the_same_name_on_the_path(monkeypatch):
    found = rehearsal("cat data/a.csv")
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    assert changes(found) == []
    write(Path("bin/cat"), "#!/bin/sh\n").chmod(0o755)
    assert changes(found) == ["bin/cat"]


def test_another_hosts_system_is_not_compared():
    opened = rehearsal("cat data/a.csv").opened
    other = opened.model_copy(update={"files": dict.fromkeys(opened.files, "other")})
    assert [name for name in other.changed(Checksums(), on_its_host=False) if name[0] != "~"] == ["data/a.csv"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("OMP_NUM_THREADS", True),
        ("DELAY", True),
        ("SIZE", True),
        ("OWN", False),
        ("OTHER", False),
        ("PYTHONPATH", False),
        ("TERM", False),
    ],
)
def test_a_variable_counts_if_a_runtime_or_the_users_code_reads_it(name, counts, monkeypatch):
    compiled('#include <stdlib.h>\nint main() { getenv("SIZE"); }', "-o", "program")
    before = rehearsal("./program $DELAY $OWN $TERM", env={"OWN": "1"})
    monkeypatch.setenv(name, "first-value")
    after = rehearsal("./program $DELAY $OWN $TERM", env={"OWN": "1"})
    assert (changes(before), changes(after)) == ([name] * counts, [])
    assert ("first-value" in after.model_dump_json()) == (name == "OMP_NUM_THREADS")
    monkeypatch.setenv(name, "second-value")
    assert changes(after) == [name] * counts


@pytest.mark.parametrize(
    ("script", "command", "gap"),
    [
        ("sed -i s/1/2/ data/a.csv", {}, "data/a.csv, which it both reads and changes"),
        ("exit 3", {}, "its rehearsal failed (status 3)"),
        ("./ssh", {}, "what it starts through ssh"),
        ("cat data/a.csv", {"setup": ["grep", "-q", "NoNewPrivs:.0", "/proc/self/status"]}, "set-up and clean-up"),
    ],
)
def test_what_cannot_be_followed_is_named(script, command, gap):
    write(Path("ssh"), "#!/bin/sh\n").chmod(0o755)
    [found] = rehearsal(script, **command).opened.gaps
    assert gap in found


def test_a_host_that_allows_no_tracing_still_runs_the_program(monkeypatch):
    monkeypatch.setattr(tracer, "_PTRACE_SEIZE", -1)
    [gap] = rehearsal("touch ran").opened.gaps
    assert "this host allows no tracing (ptrace" in gap
    assert Path("ran").exists()
