"""Secrets and the store: staleness, values from the environment, old records, and file systems without links."""

import errno
import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import campaign, contents

from trimtab.errors import HostError
from trimtab.measure.settings.options import Campaign
from trimtab.measure.store.naming import defining, study_folder
from trimtab.storage.once import write_once
from trimtab.support import masking
from trimtab.support.masking import map_texts, revealed

OWN = {"workloads": [], "repeats": 1, "frequencies": "none"}


def echoing(*words, **more):
    script = 'echo "$@" >>given; echo "$@"; test -e "$1"; true'
    return OWN | {"commands": {"w": {"run": ["sh", "-c", script, "sh", *words], **more}}}


def stored(folder):
    return str(contents(folder / "store"))


def test_a_stand_in_is_the_same_in_every_release():
    assert masking.fingerprint("hunter2") == "74dbccca67"


def test_a_value_from_the_environment_counts_and_is_never_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = echoing("{env:MINE}")
    with pytest.raises(HostError, match="the variable MINE is not set"):
        campaign(tmp_path, **settings)
    times = []
    for value in ("first-value", "other-value", "first-value"):
        monkeypatch.setenv("MINE", value)
        times += campaign(tmp_path, **settings).tables["runs"]["elapsed_s"].to_list()
    assert times[0] == times[2] != times[1]
    assert set((tmp_path / "given").read_text().split()) == {"first-value", "other-value"}
    assert "-value" not in stored(tmp_path)
    monkeypatch.setenv("MINE", "other-value")  # a reviewer's own
    assert campaign(tmp_path, may_measure=False, **settings).tables["runs"]["elapsed_s"].to_list() == times[:1]
    monkeypatch.delenv("MINE")
    assert campaign(tmp_path, **settings).tables["runs"]["elapsed_s"].to_list() == times[:1]


def test_a_changed_secret_has_other_records_and_a_masked_one_is_not_measured(tmp_path):
    one, other = (Campaign(**echoing("--password", value)) for value in ("hunter2", "hunter3"))
    assert study_folder(tmp_path, one, "default") != study_folder(tmp_path, other, "default")
    with pytest.raises(HostError, match="MASKED-0000000001 stands for a secret that is not here"):
        campaign(tmp_path, **echoing("--password", "MASKED-0000000001"))
    with pytest.raises(HostError, match="is a path"):
        campaign(tmp_path, **echoing(cwd="{env:HOME}"))


def test_records_that_hold_secrets_are_used_through_a_masked_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = echoing("--password={p}", "{secret:hunter3}", scan={"p": ["hunter2"]})
    measured = campaign(tmp_path, **settings).tables["runs"]
    # As releases 1 and 2 stored them: with the values, and under a digest of those.
    [folder] = tmp_path.glob("store/cpi/series-1/*")
    plain = map_texts(
        defining(Campaign(**settings | {"scale": 0.002, "footprint_mib": 1, "settle_s": 0}).model_dump()), revealed
    )
    old = folder.with_name(
        "default-" + hashlib.sha256(json.dumps([plain, {}], sort_keys=True).encode()).hexdigest()[:12]
    )
    folder.rename(old)
    for file in old.rglob("*.json"):
        text = revealed(file.read_text())
        file.unlink()
        if not file.name.startswith("opened-"):
            file.write_text(text)
    before = contents(old)
    assert "hunter2" in str(before)

    runs = campaign(tmp_path, may_measure=False, **settings).tables["runs"]
    assert runs.equals(measured)
    assert "hunter" not in str(contents(folder)) + runs.to_csv()
    assert contents(old) == before


@pytest.mark.parametrize("has_links", [True, False])
def test_of_many_writers_one_succeeds_and_the_file_is_whole(has_links, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links")

    def attempt(file, number):
        try:
            write_once(file, bytes([number]) * 1000)
        except FileExistsError:
            return None
        return number

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    (tmp_path / ".partial-0").mkdir()
    (tmp_path / ".partial-0/of-a-killed-writer").write_text("half")
    files = [tmp_path / str(number) for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        for file in files:
            [winner] = filter(None, pool.map(attempt, [file] * 4, range(1, 5)))
            assert file.read_bytes() == bytes([winner]) * 1000
            assert not file.stat().st_mode & 0o222
    assert set(tmp_path.iterdir()) - {tmp_path / ".partial-0"} == set(files)
