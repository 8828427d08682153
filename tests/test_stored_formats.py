"""What users stored with format version 1 opens, whole. Never rewrite these fixtures; add newer ones beside them."""

import pytest
from support import FIXTURES, QUICK_CPI, analysed, write

from trimtab.analysis.cluster.phases import cluster_loads
from trimtab.analysis.cluster.selection import ClusterSelection
from trimtab.analysis.cluster.windows import Windows
from trimtab.errors import InputError
from trimtab.measure.receipts import Wanted
from trimtab.measure.settings.options import Clocks
from trimtab.readers.alibaba.converted import open_converted
from trimtab.readers.traces import read_loads, read_tasks
from trimtab.studies.cpi.options import Cpi

STORED = FIXTURES / "format-1"


def found(settings):
    return [Wanted(STORED / "measurements", settings).receipt(may_measure=False)]


def test_raw_records():
    runs = analysed("cpi", Cpi(**QUICK_CPI), found(Cpi(**QUICK_CPI))).tables["runs"]
    assert runs["instructions"].to_list() == [2_400_008] * 4
    assert runs["valid"].all()
    assert len(analysed("clocks", Clocks(), found(Clocks())).tables["clocks"]) == 7


def test_counted_records():
    study = Cpi(
        workloads="compute", levels=3, repeats=1, retries=0, scale=0.03, footprint_mib=4, settle_s=0.01, interval_ms=10
    )
    runs = analysed("cpi", study, found(study)).tables["runs"].set_index("clock_level")
    assert runs["cpi"].to_list() == pytest.approx([2] * 4)
    assert runs["verified"].to_dict() == {"0.5": False, "1": True, "1.5": False, "turbo": False}
    assert runs["reason"]["turbo"] == "missed its frequency: ran at 1.00 GHz, not turbo"
    assert runs["ref_cpi"]["1"] == pytest.approx(4, rel=0.001)  # by the nominal rate in the record


def test_converted_traces():
    assert [phase.load.tolist() for phase in read_loads(STORED / "loads")] == [[2, 1], [2, 1], [5, 0.5]]
    assert read_tasks(STORED / "tasks").rows["role"].value_counts().to_dict() == {0: 3, 2: 2}
    windows = Windows(open_converted(STORED / "alibaba"), ClusterSelection(start_s=3540, end_s=3720))
    assert 60 * sum(phase.load.sum() for phase in cluster_loads(windows)) == pytest.approx(146)


def test_a_later_format_is_refused_by_name(tmp_path):
    write(tmp_path / "summary.json", '{"format_version": 3}')
    with pytest.raises(InputError, match="needs a newer trimtab"):
        read_loads(tmp_path)
