"""A damaged file gives a result or an InputError, and nothing else. `scripts/fuzz` runs these for far longer."""

import json
import re
import resource
from contextlib import suppress

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import CHROME, PAJE, PJ_DUMP, vt_documents, write_vt
from support import FIXTURES, trimtab, write

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.readers.counts import read_counters, read_counts
from trimtab.readers.traces import read_loads, read_tasks
from trimtab.studies.balance.known_loads import balance
from trimtab.studies.cpi.analysis import analyse_cpi
from trimtab.studies.imbalance.analysis import imbalance
from trimtab.studies.imbalance.options import ImbalanceOptions


def as_loads(path):
    return balance(read_loads(path), built_in("greedy"), Limits())


def as_tasks(path):
    return imbalance(read_tasks(path), ImbalanceOptions())


VT = json.dumps(vt_documents()[0]).encode()
COUNTS = "workload,instructions,cycles,ref_cycles,nominal_ghz,requested_ghz\nw,5,4,8,2,1\nw,5,8,8,2,2\n"
SEEDS = {
    "perf.csv": (
        read_counters,
        b"1.000000000,CPU0,3000,,cycles,10,50.00,,\n1.000000000,CPU0,1.5,msec,task-clock,10,100.00,,\n",
    ),
    "perf.txt": (read_counters, b"S0 4  3,000  cycles  grp # 1 GHz (50.00%)\nS0 4  1,000.25 msec task-clock\n"),
    "perf.json": (read_counters, (FIXTURES / "perf_stat_vm/perf6.1_per_core.json").read_bytes()),
    "v6.dat.0": (as_loads, (FIXTURES / "charm/v6_mixed_greedy/lb.dat.0").read_bytes()),
    "v8.dat.0": (as_loads, (FIXTURES / "charm/v8_mixed/lb.dat.0").read_bytes()),
    "data.0.json": (as_loads, VT),
    "packed.0.json.br": (as_loads, brotli.compress(VT)),
    "objects.csv": (as_loads, b"phase,object,pe,load,migratable\n0,a,0,1.5,1\n0,b,1,2,0\n1,a,0,3,1\n"),
    "run.trace": (as_tasks, PAJE.encode()),
    "dump.csv": (as_tasks, PJ_DUMP.encode()),
    "chrome.json": (as_tasks, CHROME.encode()),
    "tasks.csv": (as_tasks, b"resource,start_ms,end_ms,kind,resource_type\na,0,1.5,k,A\nb,1,4,k,B\n"),
    "counts.csv": (lambda path: analyse_cpi(read_counts(path)), COUNTS.encode()),
    "config.yaml": (
        lambda path: Config.checked(read_yaml(path), ""),
        b"replay:\n  a: {trace: x, budgets: [5%, 3]}\ncpi:\n  b:\n",
    ),
}
WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"1e308",
    b"1e-320",
    b"NaN",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'"x"',
    b'"',
    b"9" * 30,
    b"\xff" * 8,
    b"\n",
    b",",
    b"\0",
]
edits = st.lists(
    st.tuples(
        st.sampled_from(["word", "bytes", "cut"]),
        st.integers(0, 10_000),
        st.sampled_from(WORDS) | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=3,
)


def damaged(data, changes):
    for how, at, new in changes:
        words = list(re.finditer(rb'"\w*"|[\w.]+', data))
        start, end = (
            words[at % len(words)].span()
            if how == "word" and words
            else (at % (len(data) + 1), at % (len(data) + 1) + len(new))
        )
        data = data[:start] if how == "cut" else data[:start] + new + data[end:]
    return data


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SEEDS)
@given(changes=edits)
def test_only_input_errors(name, changes, tmp_path):
    use, data = SEEDS[name]
    with suppress(InputError):
        assert use(write(tmp_path / name, damaged(data, changes))) is not None


def test_a_decompression_bomb_is_refused_under_a_memory_cap(tmp_path):
    packer = brotli.Compressor(quality=1)
    pieces = [packer.process(b" " * (1 << 26)) for _ in range(64)]
    write(write_vt(tmp_path / "vt", vt_documents()) / "data.0.json", b"".join(pieces) + packer.finish())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    assert (
        "the limit for this format"
        in trimtab("convert", tmp_path / "vt", "--out", tmp_path / "out", status=2, preexec_fn=cap).stderr
    )
