"""A measurement knows what it measured, and a failure is no result."""

import json
import os
from pathlib import Path

import pytest
from standins.host import fake_host
from support import QUICK_CPI, analysed, contents, needs, write

from trimtab.errors import HostError, InputError
from trimtab.measure.receipts import Wanted, origin_of
from trimtab.measure.store.folder import RecordFolder
from trimtab.studies.cpi.options import Cpi

pytestmark = needs("cc", "taskset")
STORE = Path("store")


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fake_host(tmp_path, monkeypatch, None)


def build(seconds, more="", name="program"):
    """A program that logs each start, and reports a duration by which its build can be told."""
    write(Path(name), f"#!/bin/sh\necho >>starts\n{more}\necho '{{\"elapsed_s\": {seconds}}}'\n").chmod(0o755)
    os.utime(name, (0, 0))


def starts():
    """Each build is also started once to be rehearsed."""
    return Path("starts").read_text().count("\n")


class Measured:
    def __init__(self, command=None, may_measure=True, name="mine", **settings):
        commands = {"mine": command or {"run": ["./program"]}}
        options = Cpi(**QUICK_CPI | {"workloads": [], "commands": commands} | settings)
        self.told = []
        receipt = Wanted(STORE, options.campaign, study_name=name).receipt(may_measure, self.told.append)
        self.build = origin_of(RecordFolder(receipt.campaign)).build
        self.result = analysed("cpi", options, [receipt])
        self.seconds = self.result.tables["runs"].query("valid")["elapsed_s"].to_list()


def test_a_rebuilt_program_is_measured_beside_the_old_records_which_can_be_kept_or_come_back():
    build(1)
    first = Measured()
    before = contents(STORE)
    build(2)
    second = Measured()
    assert (first.seconds, second.seconds) == ([1, 1], [2, 2])
    assert f"`build: {first.build}`" in second.told[0]
    assert before.items() < contents(STORE).items()

    assert Measured(name="before", build=first.build).seconds == [1, 1]
    build(1)
    again = Measured()
    assert again.seconds == [1, 1]
    assert again.told[0].startswith("Reusing the records that were measured on")
    assert starts() == 2 * 3
    with pytest.raises(InputError, match=f"no records of the build 00000000 .* {first.build}"):
        Measured(build="00000000")


def test_a_reviewer_gets_the_build_that_was_used_last_whatever_is_here():
    for seconds in (1, 2, 1):
        build(seconds)
        Measured()
    published = contents(STORE)
    build(2)
    with_another = Measured(may_measure=False)
    Path("program").unlink()
    without = Measured()
    assert with_another.seconds == without.seconds == [1, 1]
    assert "./program here is another" in with_another.told[0]
    assert "./program is not here" in without.told[0]
    assert contents(STORE) == published


@pytest.mark.parametrize(
    ("command", "edited"),
    [
        ({"run": ["./program"], "inputs": ["data/a"]}, "data/a"),
        ({"run": ["./program"], "inputs": ["data"]}, "data/added"),
        ({"run": ["./program"], "inputs": ["data"]}, "data/.hidden"),
        ({"run": ["./program"], "inputs": ["data"]}, "data/linked/added"),
        ({"run": ["./program"], "stdin": "data/a"}, "data/a"),
        ({"run": ["./program", "data/a"]}, "data/a"),
        ({"run": ["./program", "--input=data/a"]}, "data/a"),
    ],
)
def test_a_changed_input_is_measured_again(command, edited):
    build(1)
    write(Path("data/a"), "1")
    Path("data/linked").symlink_to(write(Path("elsewhere/b"), "").parent.absolute())
    Path("elsewhere/circle").symlink_to("../data")
    Measured(command)
    write(Path("data/.git/HEAD"), "")
    os.utime("data/a")
    Measured(command)
    assert starts() == 3
    write(Path(edited), "2")
    Measured(command)
    assert starts() == 6


def test_an_argument_that_the_program_writes_is_no_input():
    build(1, 'echo $$ >"$1"')
    write(Path("out.txt"), "")
    for _ in range(2):
        measured = Measured({"run": ["./program", "out.txt"]})
    assert starts() == 3
    assert "out.txt changed during the runs" in " ".join(measured.result.notes)


def test_two_builds_never_share_a_campaign():
    build(2, name="next")
    build(1, "test $(wc -l <starts) -lt 3 || mv next program")
    with pytest.raises(HostError, match=r"\./program changed while it was being measured"):
        Measured(repeats=3)
    assert Measured(repeats=3).seconds == [2, 2, 2]


def test_other_repeats_add_only_the_missing_runs():
    build(1)
    Measured(repeats=2)
    more = Measured(repeats=3)
    assert (starts(), more.seconds) == (4, [1, 1, 1])
    assert "2 of the 3 runs are reused from an earlier campaign" in " ".join(more.result.notes)
    assert (Measured(repeats=1).seconds, starts()) == ([1], 4)
    Measured(repeats=3, series="2")
    build(2)
    assert (Measured(repeats=4).seconds, starts()) == ([2] * 4, 13)


@pytest.mark.parametrize(
    ("content", "mode", "command", "message"),
    [
        (None, 0, {"run": ["./program"]}, "does not exist; build it first"),
        ("#!/bin/sh\n", 0o644, {"run": ["./program"]}, "is not executable"),
        ("#!/bin/sh\n", 0o755, {"run": ["program"]}, "write ./program"),
        ("#!/bin/sh\r\n", 0o755, {"run": ["./program"]}, r"interpreter '/bin/sh\\r'"),
        ("#!/bin/sh\n", 0o755, {"run": ["./program"], "inputs": ["data"]}, "its input data does not exist"),
    ],
)
def test_what_cannot_start_fails_before_the_host_is_touched(content, mode, command, message, monkeypatch):
    if content:
        write(Path("program"), content).chmod(mode)
    monkeypatch.setattr("trimtab.measure.running.campaign.exclusive_host", lambda _: pytest.fail("the host was locked"))
    with pytest.raises(HostError, match=message):
        Measured(command)
    assert not STORE.exists()


def test_a_missing_library_ends_the_campaign_at_its_first_run():
    build(1, "echo 'error while loading shared libraries' >&2; exit 127")
    with pytest.raises(HostError, match="error while loading shared libraries"):
        Measured(repeats=20, retries=0)
    assert starts() == 2


def test_after_a_failure_only_the_failed_workload_runs_again():
    build(1)
    commands = {"good": {"run": ["./program"]}, "bad": {"run": ["sh", "-c", "test -e mended"]}}
    with pytest.raises(HostError, match="no run of bad is valid"):
        Measured(commands=commands)
    failed = contents(STORE)
    with pytest.raises(InputError, match="measuring is off"):
        Measured(commands=commands, may_measure=False)
    write(Path("mended"), "")
    assert Measured(commands=commands).result.tables["runs"]["valid"].to_list() == [True] * 4
    assert starts() == 3
    assert failed.items() < contents(STORE).items()


def as_release_1_stored_it():
    for record in [*STORE.rglob("used-by-*"), *STORE.rglob("opened-*")]:
        record.unlink()
    for record in STORE.rglob("plan.json"):
        plan = json.loads(record.read_text())
        del plan["files"], plan["procedure"], plan["settings"]["build"], plan["settings"]["commands"]["mine"]["inputs"]
        record.unlink()
        record.write_text(json.dumps(plan))


def test_records_without_checksums_are_found_and_a_later_rebuild_is_noticed():
    build(1)
    Measured()
    as_release_1_stored_it()
    assert "hold no checksum of the program" in " ".join(Measured().result.notes)
    assert starts() == 3
    build(2)
    assert Measured().seconds == [2, 2]


def test_earlier_records_with_the_built_ins_of_their_default_are_found_and_never_pooled():
    build(1)
    Measured(workloads=["compute", "chase", "stream"], repeats=1)
    as_release_1_stored_it()
    found = Measured(workloads=None, repeats=1).result
    assert (len(found.tables["runs"].query("experiment == 'sweep'")), starts()) == (4, 2)
    assert "An earlier release measured these runs" in " ".join(found.notes)
    more = Measured(workloads=["compute", "chase", "stream"], repeats=2).result
    assert "reused" not in " ".join(more.notes)
    assert Measured(workloads=None, repeats=3).result.tables["runs"]["workload"].to_list() == ["mine"] * 3


def test_a_failure_that_release_1_stored_as_finished_is_tried_again():
    build(1, "exit 1")
    with pytest.raises(HostError):
        Measured(retries=0)
    as_release_1_stored_it()
    [failed] = STORE.rglob("failed.json")
    done = json.loads(failed.read_text()) | {"records": ["run-00000-1", "run-00001-1"]}
    write(failed.with_name("done.json"), json.dumps(done))
    failed.unlink()
    assert Measured(retries=0, may_measure=False).seconds == []
    build(1)
    assert Measured(retries=0).seconds == [1, 1]
