import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from standins.host import fake_host
from support import TRIMTAB, contents, needs, trimtab

from trimtab import clock
from trimtab.measure.running.clocks import measure_clocks
from trimtab.measure.settings.options import Clocks
from trimtab.model.clocks import ClockRecords
from trimtab.studies.clocks.findings import findings
from trimtab.studies.clocks.run import run

PRINT_CLOCK = [sys.executable, "-c", "from trimtab import clock; print(clock.domain(), clock.ticks())"]


def time_namespace(offset_s):
    command = ["unshare", "--time", "--monotonic", str(offset_s), "--fork"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("this kernel or user cannot make a time namespace")
    return command


def mpiexec():
    pytest.importorskip("mpi4py")
    return shutil.which("mpiexec", path=Path(sys.executable).parent) or pytest.skip("mpich is not installed")


def test_ticks_of_one_domain_are_ordered_across_processes():
    before = clock.ticks()
    domain, ticks = subprocess.check_output(PRINT_CLOCK, text=True).split()
    assert domain == clock.domain()
    assert before < int(ticks) < clock.ticks() < 2**63


@pytest.mark.parametrize(("offset_s", "same"), [(0, True), (1000, False)])
def test_a_time_namespace_is_another_domain_exactly_when_it_shifts_the_clock(offset_s, same):
    domain, ticks = subprocess.check_output([*time_namespace(offset_s), *PRINT_CLOCK], text=True).split()
    assert (domain == clock.domain()) == same == (int(ticks) < clock.ticks())


@needs("cc")
def test_the_command_measures_every_clock_and_keeps_each_raw_record(tmp_path):
    for _ in range(2):
        assert "use the" in trimtab("clocks", "--out", tmp_path).stdout
    table = pd.read_csv(tmp_path / "clocks.csv", index_col="clock")
    assert list(table.columns[:5]) == ["resolution_ns", "cost_ns", "backward_steps", "ticks_per_s", "domain"]
    assert {"monotonic", "monotonic_raw", "monotonic_coarse", "realtime", "thread_cpu"} <= set(table.index)
    assert table["backward_steps"]["monotonic"] == 0
    assert table["resolution_ns"]["monotonic_coarse"] >= 0.9 * table["stated_resolution_ns"]["monotonic_coarse"]
    assert pd.read_csv(tmp_path / "doubles.csv")["resolution_ns"].iloc[-1] == pytest.approx(238.4, abs=0.1)
    assert len(list((tmp_path / "records").iterdir())) == 2


@needs("cc")
def test_two_ranks_in_two_domains_show_their_offset(tmp_path):
    command = [*TRIMTAB, "clocks", "--out", tmp_path]
    subprocess.run(
        [mpiexec(), "-n", "1", *command, ":", "-n", "1", *time_namespace(1000), *command], check=True, timeout=120
    )
    ranks = pd.read_csv(tmp_path / "ranks.csv")
    assert ranks["domain"].nunique() == 2
    assert abs(ranks["ticks_offset_ns"][1] - 1000e9) <= ranks["ticks_error_ns"][1]
    assert "mpi_wtime" in set(pd.read_csv(tmp_path / "clocks.csv")["clock"])


@needs("cc")
def test_rates_at_each_level_and_two_ranks_of_one_domain(tmp_path, monkeypatch):
    mpiexec()
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    record = measure_clocks(Clocks(frequencies=[1.2, 2.4], settle_s=0, ranks=2))
    assert contents(tree) == before
    result = run(Clocks(), ClockRecords({"default": record}, []))
    assert set(result.tables["rates"]["level"]) == {"1.2", "2.4"}
    assert result.tables["clocks"].set_index("clock")["rate_spread"]["monotonic"] < 1e-3
    ranks = result.tables["ranks"]
    assert abs(ranks["ticks_offset_ns"][1]) <= ranks["ticks_error_ns"][1]
    assert "All 2 ranks read the same system clock," in " ".join(findings(result).findings)

    record.clocks["monotonic"].backward = 1
    assert run(Clocks(), ClockRecords({"default": record}, [])).summary["recommended"][0]["clock"] != "monotonic"
