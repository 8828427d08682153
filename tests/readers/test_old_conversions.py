"""What release 1 converted still answers what it can, and says to convert again for the rest."""

import json
import shutil

import pandas as pd
import pytest
from support import FIXTURES

from trimtab import api
from trimtab.errors import InputError
from trimtab.readers.converting import convert_trace
from trimtab.readers.reader import ReadOptions
from trimtab.readers.traces import read_loads, recognise

OLD_RANKS = FIXTURES / "releases/408c9d8/converted-ranks"


def converted_again(folder, out):
    convert_trace(recognise(folder), folder, ReadOptions(), out)
    return out


@pytest.fixture
def old_vt(tmp_path):
    """Release 1 kept task_serialized_bytes, as the column memory, and no other memory field."""
    folder = shutil.copytree(FIXTURES / "format-1/loads", tmp_path / "old")
    objects = pd.read_csv(folder / "objects.csv", dtype=str)
    objects.assign(memory=1000).to_csv(folder / "objects.csv", index=False)
    return folder


@pytest.mark.parametrize("option", [{"max_memory": 8e9}, {"homing_cost": 1e-9}])
def test_what_needs_vts_blocks_is_refused(option, old_vt, tmp_path):
    for trace in (old_vt, old_vt / "objects.csv", converted_again(old_vt, tmp_path / "new")):
        with pytest.raises(InputError, match="convert the trace again"):
            api.balance(trace, strategy="trim", **option)
    with pytest.raises(InputError, match="convert the trace again"):
        api.replay(old_vt, **option)


def test_times_are_still_answered_with_no_word_on_memory_or_charm(old_vt):
    result = api.balance(old_vt, strategy="greedy")
    said = " ".join(api.findings(result))
    assert said.startswith("Use this placement")
    assert "memory" not in said
    assert "Convert the trace again" in result.notes[-1]
    assert not read_loads(old_vt).may_be_charm


def test_a_later_conversion_or_one_of_charm_is_not_doubted(old_vt):
    summary = (old_vt / "summary.json").read_text()
    (old_vt / "summary.json").write_text(json.dumps(json.loads(summary) | {"may_be_charm": False}))
    assert "memory" in " ".join(api.findings(api.balance(old_vt, strategy="trim", max_memory=8e9)))
    (old_vt / "summary.json").write_text(summary)
    (old_vt / "objects.csv").write_text("phase,object,pe,load\n0,7:1,0,2\n0,7:2,0,1\n")
    assert read_loads(old_vt).may_be_charm


def test_ranks_without_their_messages_say_to_convert_again(tmp_path):
    for trace in (OLD_RANKS, converted_again(OLD_RANKS, tmp_path / "new")):
        result = api.imbalance(trace)
        assert "so convert the original trace again" in api.findings(result)[0]
        assert result.summary["load_balance"] == pytest.approx(0.39, abs=0.01)
    assert "old_conversion" not in api.imbalance(FIXTURES / "releases/51c258a/converted-ranks").summary["doubts"]
