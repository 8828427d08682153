"""perf's quirks, and that reading by columns gives what reading line by line does."""

import pandas as pd
import pytest
from support import FIXTURES, write

from trimtab.errors import InputError
from trimtab.readers.counts import EVENTS, read_counters, read_runs
from trimtab.readers.perf import columns as perf_columns
from trimtab.readers.perf.intervals import gather_intervals
from trimtab.readers.perf.parser import PerfParser, parse_perf_stat

HEADING = " Performance counter stats for 'a':\n"
FOOTER = " 1.000000000 seconds time elapsed\n"
LAYOUTS = {
    "csv": "{time:15.9f},{place}{count},{unit},{event},{cgroup},77,{running:.2f},0.5,GHz",
    "padded": "{time:15.9f} ;{place}{count} ;{unit} ;{event} ;{cgroup} ;77 ;{running:.2f} ; ;",
    "text": "{time:15.9f} {place:>20} {count:>14} {unit:4} {event:20} {cgroup} # 0.5 GHz   ({running:.2f}%)",
    "json": '{{"interval" : {time:.9f}, {place}"counter-value" : "{count}", "unit" : "{unit}", "event" : "{event}", '
    '"cgroup" : "{cgroup}", "event-runtime" : 77, "pcnt-running" : {running:.2f}, "metric-value" : 0.5}}',
}
PLACES = {
    "csv": ["", "CPU1,", "S0-D0-C1,2,", "GC Thread#0-41,"],
    "padded": ["", "CPU1 ;", "S0-D0-C1 ;2 ;", "GC Thread#0-41 ;"],
    "text": ["", "CPU1", "S0-D0-C1  2", "GC Thread#0-41"],
    "json": ["", '"cpu" : "1", ', '"core" : "S0-D0-C1", ', '"thread" : "GC Thread#0-41", '],
}


def read(tmp_path, text):
    return read_counters(write(tmp_path / "perf.txt", text))


def interval_lines(layout):
    number = {"text": "{:,}", "json": "{}.000000"}.get(layout, "{}")
    for time in range(1, 13):
        for at, place in enumerate(PLACES[layout]):
            milliseconds = f"{1000 + time}.25" + ("0000" if layout == "json" else "")
            events = {"cycles": 2**53 + time, "instructions": 1000 * time + at, "branches": 5, "ref-cycles": 999 + time}
            counts = {event: number.format(count) for event, count in events.items()} | {"task-clock": milliseconds}
            if time == 7:
                counts["ref-cycles"] = "<not counted>"
            for event, count in counts.items():
                unit = "msec" if event == "task-clock" else ""
                cells = {"time": time, "place": place, "count": count, "unit": unit, "event": event}
                yield LAYOUTS[layout].format(**cells, cgroup="a/pod-1", running=100 - time / 3) + "\n"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_columns_give_what_lines_give_and_most_lines_are_never_looked_at(layout, tmp_path, monkeypatch):
    lines = ["# started on Monday\n", *interval_lines(layout)] * 2
    intervals = gather_intervals(parse_perf_stat(enumerate(lines, 1), "perf"))
    looked_at = []
    one_line = PerfParser.read
    monkeypatch.setattr(PerfParser, "read", lambda *given: looked_at.append(given) or one_line(*given))
    monkeypatch.setattr(perf_columns, "_CHUNK_CHARS", len("".join(lines)) // 3)
    table, notes = read(tmp_path, "".join(lines))

    assert (len(table), notes) == (2 * 12 * 4, [])
    assert len(looked_at) < len(lines) / 5
    assert table["scope"][3] == "GC Thread#0-41 cgroup=a/pod-1"
    for name in ("time_s", "scope", "running_pct", "cpu_s"):
        assert table[name].to_list() == [getattr(interval, name) for interval in intervals], name
    for name in EVENTS:
        assert table[name].fillna(-1).to_list() == [interval.counts.get(name, -1) for interval in intervals], name


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("thread-names.txt", "cpi", [3, 2, 0.5]),
        ("thread-names.csv", "scope", ["GC Thread#0-4102", "VM Thread-4103", "java-4101"]),
        ("running-on-next-line.txt", "running_pct", [50]),
        ("program-output.txt", "cpi", [2]),
        ("padded-separator.csv", "cpi", [2, 3]),
    ],
)
def test_quirks(name, column, values):
    assert read_counters(FIXTURES / "counters" / name)[0][column].to_list() == values


def test_a_continuation_line_belongs_to_the_count_above_it_only(tmp_path):
    text = "".join(
        f" {time}.000000000  4  cycles\n {time}.000000000  2  {event} # 0.50 insn per cycle\n"
        f" {time}.000000000  # 0.1 of this\n {time}.000000000  # 0.10 stalled cycles per insn ({time}0.00%)\n"
        for time, event in enumerate(["instructions", "instructions", "branches", "instructions"], 1)
    )
    assert read(tmp_path, text)[0]["running_pct"].to_list() == [10, 20, 100, 40]


@pytest.mark.parametrize(
    ("text", "cpis", "note"),
    [
        (f"9 cycles\n{HEADING}4 cycles\n2 instructions\n{FOOTER}" * 2, [2, 2], "lines 1, 6 look like counts"),
        (f"9,cycles,x\n{HEADING}4 cycles\n2 instructions\n{FOOTER}7 instructions\n", [2], "lines 1, 6 look"),
        ("9 cycles\n4,,cycles,1,100.00,,\n2,,instructions,1,100.00,,\n", [2], "line 1 looks like a count"),
        ("4 cycles\n2 instructions\n8 cycles in some group\n", [2], "line 3 looks like a count"),
        (f"6 cycles\n2 instructions\n{FOOTER}{HEADING}4 cycles\n2 instructions\n", [3, 2], ""),
    ],
)
def test_a_line_like_a_count_is_read_or_named(text, cpis, note, tmp_path):
    table, notes = read(tmp_path, text)
    assert table["cpi"].to_list() == cpis
    assert note in notes[0] if note else not notes


@pytest.mark.parametrize(
    "line",
    [
        "1.2e9 cycles",
        "1.5M instructions",
        "[rank 0] 9 armv8_pmuv3_0/cpu_cycles/",
        "0: 9 INST_RETIRED.ANY",
        "0: <not supported> ref-cycles",
        "# 9 cycles",
        "#9,,cycles,1,100.00,,",
        '"9","","cycles","1","100.00"',
    ],
)
def test_a_count_in_another_notation_is_named(line, tmp_path):
    table, [note] = read(tmp_path, f"{HEADING}4 cycles\n2 instructions\n{line}\n{FOOTER}")
    assert table["cpi"].to_list() == [2]
    assert "line 4 looks like a count" in note


def test_counts_with_no_time_beside_intervals_are_left_out_with_a_note(tmp_path):
    path = write(tmp_path / "samples.csv", "time_s,cycles,instructions\n1,4,2\n,9,9\n3,4,2\n")
    runs = read_runs([(path, {})])
    assert runs.counts["cycles"].to_list() == [8]
    assert runs.notes[0].endswith("taken for their summary and left out: 1 in all.")


def test_a_threads_name_is_no_continuation_line(tmp_path):
    table, notes = read(tmp_path, f"{HEADING} pool-1 #2-4102  4 cycles\n pool-1 #2-4102  2 instructions\n{FOOTER}")
    assert (table["scope"].to_list(), table["cpi"].to_list(), notes) == (["pool-1 #2-4102"], [2], [])


@pytest.mark.parametrize("printed", ["workload", "cycles,instructions\n1,2", "workload,cycles,instructions\nw,1,2"])
def test_a_header_that_the_program_printed_makes_no_table_of_perfs_output(printed, tmp_path):
    path = write(tmp_path / "perf.txt", f"{printed}\n{HEADING}4 cycles\n2 instructions\n{FOOTER}")
    assert read_runs([(path, {})]).counts[["cycles", "instructions"]].to_numpy().tolist() == [[4, 2]]


@pytest.mark.parametrize("damaged", ["9.000000000,4,,cycles,1", "9.000000000,1.234,,cycles,1,100.00,,"])
def test_a_damaged_interval_is_refused_with_its_line(damaged, tmp_path):
    sound = [f"{time}.000000000,4,,cycles,1,100.00,,\n" for time in range(1, 9)]
    with pytest.raises(InputError, match="line 9: "):
        read(tmp_path, "".join([*sound, damaged + "\n", *sound]))


def test_groups_that_repeat_an_event_make_rows_of_their_own(tmp_path):
    events = [(4, "cycles"), (2, "instructions"), (9, "cycles"), (3, "instructions"), (6, "ref-cycles")]
    text = "".join(f"{time}.000000000,{count},,{event},1,100.00,,\n" for time in (1, 2) for count, event in events)
    table = read(tmp_path, text)[0]
    assert table["cpi"].to_list() == [2, 3, 2, 3]
    assert pd.notna(table["ref_cpi"]).to_list() == [True, False, True, False]


@pytest.mark.parametrize(
    ("pmu", "is_a_cores"),
    [
        *(
            (pmu, True)
            for pmu in ("cpu_atom", "cpum_cf", "armv7_cortex_a15", "armv9_neoverse_n2", "apple_icestorm_pmu")
        ),
        *((pmu, False) for pmu in ("arm_dsu_0", "arm_dsu", "arm_cspmu_0", "arm_cmn_0", "smmuv3_pmcg_2b", "uncore_imc")),
    ],
)
@pytest.mark.parametrize("line", ["900,,{}/cycles/,77,100.00,,", " 900 {}/cycles/", " 900 cycles [{}]"])
def test_only_a_cores_cycles_are_the_programs(line, pmu, is_a_cores):
    readings = parse_perf_stat(enumerate([HEADING, line.format(pmu), FOOTER], 1), "test")
    cycles = [(reading.value, reading.pmu, reading.cgroup) for reading in readings if reading.quantity == "cycles"]
    assert cycles == [(900, pmu, "")] * is_a_cores
