import pandas as pd
import pytest
from support import FIXTURES, shared, write

from trimtab.errors import InputError
from trimtab.readers.counts import EVENTS, read_counters


def counts(tmp_path, text):
    return read_counters(write(tmp_path / "perf.txt", text))[0]


def test_other_peoples_recordings():
    for name, expected in pd.read_csv(shared("counters/expected.csv")).query("scope != 'every scope'").groupby("file"):
        rows = read_counters(shared(f"counters/{name}"))[0]
        scopes = (
            rows["time_s"].map("t={:.9f}".format, na_action="ignore").astype("str").fillna("") + " " + rows["scope"]
        ).str.strip()
        assert scopes.to_list() == expected["scope"].fillna("").to_list(), name
        pd.testing.assert_frame_equal(
            rows[EVENTS].astype(float), expected[EVENTS].astype(float).reset_index(drop=True), rtol=0
        )
        assert (
            rows["running_pct"].fillna(-1).to_list() == expected.filter(like="running").min(axis=1).fillna(-1).to_list()
        )


@pytest.mark.parametrize("path", sorted((FIXTURES / "perf_stat_vm").iterdir()), ids=lambda path: path.name)
def test_a_guest_without_a_pmu_counts_nothing(path):
    if "decimal_comma" in path.name:
        with pytest.raises(InputError, match=r"locale.*LC_ALL=C"):
            read_counters(path)
        return
    rows = read_counters(path)[0]
    assert len(rows) == (2 if any(part in path.name for part in ("interval", "per_core", "per_cpu")) else 1)
    assert rows[[*EVENTS, "running_pct", "cpi"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "text",
    [
        "3000,,cycles:u,0.50%,10,50.00,,\nhello\n2000,,ref-cycles:u,0.50%,10,50.00,,\n1000,,instructions:u,0.50%,10,75.00,,\n",
        "3000;;cycles;10;50,00;;\n2000;;ref-cycles;10;50,00;;\n1000;;instructions;10;50,00;;\n",
        " 3.000  cycles  (50,00%)\n 2.000  ref-cycles\n 1.000  instructions  # 0,33 insn per cycle\n",
        "".join(
            f'{{"counter-value" : "{count}.000000", "event" : "{name}", "pcnt-running" : 50.00}}\n'
            for name, count in zip(["cycles", "ref-cycles", "instructions"], [3000, 2000, 1000], strict=True)
        ),
    ],
)
def test_each_layout(text, tmp_path):
    assert counts(tmp_path, text)[["cpi", "ref_cpi", "running_pct"]].to_numpy().tolist() == [[3, 2, 50]]


def test_runs_core_types_and_privilege_levels_are_never_mixed(tmp_path):
    appended = "4;;cycles;1;100.00;;\n2;;instructions;1;100.00;;\n9;;cycles;1;100.00;;\n3;;instructions;1;100.00;;\n"
    assert counts(tmp_path, appended)["cpi"].to_list() == [2, 3]
    assert counts(tmp_path, "4;;cycles:u;1;100.00;;\n2;;instructions;1;100.00;;\n")["cpi"].isna().all()
    assert counts(tmp_path, "4;;cpu_core/cycles:u/;1;100.00;;\n2;;cpu_atom/cycles/u;1;1.00;;\n")["scope"].to_list() == [
        "cpu_core",
        "cpu_atom",
    ]


@pytest.mark.parametrize("end", ["2,,instructions,14", "2,,instr"])
def test_a_truncated_row_is_refused(end, tmp_path):
    with pytest.raises(InputError, match=r"line 2: .*truncated"):
        counts(tmp_path, "4,,cycles,1,100.00,,\n" + end)


@pytest.mark.parametrize(("one", "other"), [("H", "G"), ("uH", "uG"), ("GH", "G"), ("I", "u")])
def test_modifiers_that_change_what_is_counted_make_scopes(one, other, tmp_path):
    counts = {f"cycles:{one}": 8, f"cycles:{other}": 3, f"instructions:{other}p": 1, f"instructions:{one}": 4}
    text = "".join(f"{count},,{event},1,100.00,,\n" for event, count in counts.items())
    table, _ = read_counters(write(tmp_path / "perf.csv", text))
    assert table.set_index("scope")["cpi"].to_dict() == {f":{one}": 2, f":{other}": 3}
