"""Counting energy, on stand-ins, and finding the frequency that uses the least."""

import itertools
import subprocess
import time
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from cpi_runs import studied
from standins.host import fake_host
from standins.rapl import COUNTED_ZONES, fake_rapl
from support import campaign, needs, write

from trimtab.errors import HostError
from trimtab.host import energy
from trimtab.host.sysfs import CPU, Sysfs
from trimtab.studies import study_named
from trimtab.studies.cpi.energy.levels import ratio
from trimtab.studies.cpi.findings import findings


@pytest.fixture
def rapl(tmp_path, monkeypatch):
    """A host that uses 1 J a zone whenever trimtab waits to see the counters advance."""
    tree = fake_host(tmp_path, monkeypatch)
    program = fake_rapl(tree)

    def use(joules):
        subprocess.run([program, str(round(joules * 1e6))], check=True)

    monkeypatch.setattr(energy, "time", SimpleNamespace(sleep=lambda _: use(1)))
    return SimpleNamespace(sysfs=Sysfs(tree), program=program, use=use)


@pytest.mark.slow
def test_a_counter_may_wrap_several_times_and_counts_only_while_it_is_on(rapl, monkeypatch):
    monkeypatch.setattr(energy, "READ_EVERY_S", 0.005)
    with energy.metering(rapl.sysfs, energy.find_source(rapl.sysfs)) as meter:
        rapl.use(2)
        meter.switch(True)
        for step in range(1, 4):
            rapl.use(70)
            deadline = time.monotonic() + 60
            while meter.joules() < step * 70 * COUNTED_ZONES and time.monotonic() < deadline:
                time.sleep(0.005)
        meter.switch(False)
        rapl.use(2)
        assert meter.joules() == 210 * COUNTED_ZONES


@pytest.mark.slow
@needs("taskset")
def test_a_sweep_finds_the_planted_frequency_and_leaves_out_what_is_not_the_run(rapl, tmp_path):
    use = rapl.program
    at_this_level = f"$(cat {rapl.sysfs.root}/{CPU}/cpufreq/policy0/scaling_max_freq)"
    whole = {"run": ["sh", "-c", f"{use} $(({at_this_level} * 5))"], "setup": [str(use), "1000000"]}
    tell = 'tell() { echo $1 >"$TRIMTAB_CTL"; head -c 5 "$TRIMTAB_ACK"; }'
    script = f"{tell}; {use} 1000000; tell enable; {use} 4000000; tell disable; {use} 1000000"
    commands = {"whole": whole, "region": {"run": ["sh", "-c", script], "marks_region": True}}
    result = campaign(tmp_path, workloads=[], commands=commands, frequencies=[1.2, 2.4], repeats=1, energy=True)
    joules = result.tables["energy"].set_index(["workload", "clock_level"])["energy_j"] / COUNTED_ZONES
    assert joules.to_dict() == {("whole", "1.2"): 6, ("whole", "2.4"): 12, ("region", "1.2"): 4, ("region", "2.4"): 4}


def test_a_host_that_cannot_count_energy_says_why(tmp_path):
    sysfs = Sysfs(tmp_path / "sys")
    with pytest.raises(HostError, match="neither powercap's RAPL zones nor perf's power/ events"):
        energy.find_source(sysfs)
    fake_rapl(sysfs.root)
    with pytest.raises(HostError, match="energy counters stand still"):
        energy.find_source(sysfs)
    write(sysfs.root / "class/powercap/intel-rapl:1/energy_uj", "")
    with pytest.raises(HostError, match="energy_uj cannot be read"):
        energy.find_source(sysfs)


@pytest.mark.parametrize(("vendor", "counters_in_a_package"), [("0002", 1), ("0009", 1), ("0000", 4)])
def test_only_intel_has_a_counter_for_each_die(vendor, counters_in_a_package, tmp_path, monkeypatch):
    """Early Linux 6.10 lists AMD's and Hygon's one counter for each die, in powercap and for perf."""
    sysfs = Sysfs(tmp_path)
    write(tmp_path / CPU / "modalias", f"cpu:type:x86,ven{vendor}fam0019mod0011:feature:,0000\n")
    write(tmp_path / "bus/event_source/devices/power/events/energy-pkg", "event=0x02")
    write(tmp_path / "bus/event_source/devices/power/cpumask", "0-7")
    zones = [tmp_path / f"class/powercap/intel-rapl:{die}" for die in range(8)]
    for die, zone in enumerate(zones):
        write(tmp_path / CPU / f"cpu{die}/topology/physical_package_id", str(die // 4))
        for name, text in {"name": f"package-{die // 4}-die-{die % 4}", "max_energy_range_uj": 10**10}.items():
            write(zone / name, str(text))

    def use(_):
        for zone in zones:
            write(zone / "energy_uj", str(next(readings) // 8 * 100_000_000))

    readings = itertools.count()
    use(None)
    server = SimpleNamespace(switch=bool, stop=lambda: SimpleNamespace(perf_output="800;Joules;power/energy-pkg/"))
    monkeypatch.setattr(energy, "time", SimpleNamespace(sleep=use))
    monkeypatch.setattr(energy, "shutil", SimpleNamespace(which=str))
    monkeypatch.setattr(energy.perf, "serving", lambda *_, **__: nullcontext(server))
    for kind in ("powercap", "perf"):
        source = energy.find_source(sysfs)
        with energy.metering(sysfs, source) as meter:
            meter.switch(True)
            use(None)
            meter.switch(False)
            assert (source.kind, meter.joules()) == (kind, 2 * 100 * counters_in_a_package)
        for zone in zones:
            write(zone / "name", "psys")


def sweep(joules, errors=(-0.002, 0, 0.002)):
    """A compute-bound workload of 6 billion cycles, which uses these joules at 1, 2 and 3 GHz."""
    rows = [
        {"requested_ghz": ghz, "elapsed_s": 6 / ghz * (1 + error), "energy_j": mean * (1 + error)}
        for ghz, mean in zip([1, 2, 3], joules, strict=True)
        for error in errors
    ]
    runs = pd.DataFrame(rows).assign(workload="w", instructions=6e9, cycles=6e9, nominal_ghz=2.0)
    return studied(runs.assign(ref_cycles=12e9 / runs["requested_ghz"]))


def said(result):
    [sentence] = [sentence for sentence in findings(result).findings if "energy" in sentence]
    return sentence


def test_the_least_energy_is_told_with_its_cost_in_time():
    result = sweep([100, 75, 100])
    assert result.tables["energy"]["energy_delay_js"].to_list() == pytest.approx([600, 225, 200], rel=1e-4)
    assert said(result) == (
        "w uses the least energy at 2 GHz: 75.0 ± 0.373 J a run. Against 3 GHz, the energy falls by 25.0% "
        "(95% interval -25.4% to -24.6%), and the time rises by 50.0% (95% interval +49.1% to +50.9%). "
        "Energy x delay (joules times seconds) is least at 3 GHz."
    )
    assert study_named("cpi").figures()["cpi-energy"].rows(result)["may_be_least_energy"].to_list() == [0, 1, 0]


def test_no_saving_is_claimed_that_the_runs_do_not_show():
    noisy = said(sweep([200, 97, 100], errors=(-0.05, 0, 0.05)))
    assert noisy.startswith("The runs cannot tell at which of 2 GHz and 3 GHz w uses the least energy.")
    assert "no change in energy is shown" in noisy
    assert said(sweep([100, 75, 100], errors=[0])).startswith("Repeat the runs of w")
    assert "no lower clock is shown to save energy" in said(sweep([300, 200, 100]))


def test_the_intervals_of_four_levels_hold_together():
    random = np.random.default_rng(1)
    held = 0
    for _ in range(400):
        *others, highest = (pd.Series(level) for level in random.lognormal(0, 0.05, (5, 3)))
        held += all(each.low <= 1 <= each.high for each in (ratio(level, highest, 4) for level in others))
    assert 0.93 <= held / 400 < 1
