"""Folders that releases 1 and 2 really wrote open whole. Never rewrite these fixtures; add newer ones beside them."""

import json
import shutil

import pandas as pd
import pytest
from support import FIXTURES, QUICK_CPI, analysed

from trimtab import api
from trimtab.errors import InputError
from trimtab.measure.receipts import Wanted
from trimtab.model.result import Part, composed
from trimtab.storage.results import write_result
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.studies.cpi.options import Cpi

STORED = FIXTURES / "releases"
RELEASES = ["408c9d8", "51c258a"]
FOLDERS = sorted(summary.parent for summary in STORED.glob("*/*/summary.json"))
RESULTS = [folder for folder in FOLDERS if not folder.name.startswith("converted")]


def name_of(folder):
    return str(folder.relative_to(STORED))


def is_within(old, new):
    if isinstance(old, dict):
        return all(is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("folder", RESULTS, ids=name_of)
def test_every_key_and_cell_is_kept_and_the_result_can_be_written_as_format_2(folder, tmp_path):
    written = json.loads((folder / "summary.json").read_text())
    result = open_result(folder)
    assert written.pop("format_version") == 1
    for name, kinds in written.pop("columns").items():
        if kinds:
            cells = pd.read_csv(folder / f"{name}.csv")
            numbers = [column for column, kind in kinds.items() if kind != "text"]
            assert set(kinds) <= set(result.tables[name])
            pd.testing.assert_frame_equal(result.tables[name][numbers].astype(float), cells[numbers].astype(float))
    del written["files"]
    assert is_within(written, {"study": result.study, "notes": result.notes, **result.summary})

    write_result(result, tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["format_version"] == 2
    assert api.findings(open_result(tmp_path)) == api.findings(result) != []


@pytest.mark.parametrize("folder", RESULTS, ids=name_of)
def test_the_rows_of_every_figure_can_be_had(folder):
    result = open_result(folder)
    rows = [kind.rows(result) for kind in study_named(result.study).figures().values()]
    assert all(own is None or isinstance(own, pd.DataFrame) for own in rows)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_page_is_drawn(release, tmp_path):
    folders = [folder for folder in RESULTS if folder.parent.name == release]
    api.report({folder.name: open_result(folder) for folder in folders}, tmp_path)
    assert len(list(tmp_path.glob("figures/*/chapter.json"))) == len(folders) > 15


@pytest.mark.parametrize("printed", sorted(STORED.glob("51c258a/*.txt")), ids=name_of)
def test_release_2s_answer_is_still_the_first_finding(printed):
    if not printed.stem.startswith("converted"):
        assert api.findings(open_result(printed.with_suffix("")))[0] == printed.read_text().splitlines()[0]


def test_results_of_both_releases_are_compared_with_todays():
    today = api.imbalance(FIXTURES / "causes/simgrid/chain.paje")
    runs = api.compare([*(STORED / release / "chain" for release in RELEASES), today]).tables["runs"]
    assert runs["run_ms"].to_list() == pytest.approx([432.3] * 3, abs=0.1)
    changes = api.compare([STORED / "408c9d8/cpi", STORED / "51c258a/cpi-again"]).tables["changes"]
    assert len(changes) > 0


@pytest.mark.parametrize("release", RELEASES)
def test_converted_traces_and_raw_records(release):
    assert len(api.read_loads(STORED / release / "converted-loads")["objects"]) == 6 * 12
    tasks = api.read_tasks(STORED / release / "converted-ranks")
    assert len(tasks) == json.loads((STORED / release / "converted-ranks/summary.json").read_text())["rows"]
    options = Cpi(**QUICK_CPI)
    receipt = Wanted(STORED / release / "measurements", options.campaign).receipt(may_measure=False)
    runs = analysed("cpi", options, [receipt]).tables["runs"]
    assert runs["cpi"].to_list() == pytest.approx(pd.read_csv(STORED / release / "workflow-cpi/runs.csv")["cpi"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda summary: summary.pop("noise_ms"), "noise_ms: Field required"),
        (lambda summary: summary["cause"].update(gain_ms="much"), "cause.gain_ms: Input should be a valid number"),
        (lambda summary: summary.pop("columns"), "columns: Field required"),
        (lambda summary: summary["columns"]["ranks"].update(more="text"), "ranks.csv: changed since"),
        (lambda summary: summary["columns"].update({"../other": {}}), "changed since"),
        (lambda summary: summary.update(format_version=3), "needs a newer trimtab"),
    ],
)
def test_a_changed_summary_is_refused_by_name(change, message, tmp_path):
    shutil.copytree(STORED / "51c258a/chain", tmp_path, dirs_exist_ok=True)
    summary = json.loads((tmp_path / "summary.json").read_text())
    change(summary)
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(InputError, match=message):
        open_result(tmp_path)


def test_no_two_parts_write_one_key():
    with pytest.raises(ValueError, match="two parts of toy write run_ms"):
        composed("toy", Part({"run_ms": 1}), Part({"run_ms": 2}))
