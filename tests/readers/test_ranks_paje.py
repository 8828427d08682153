"""Ranks and messages from Paje files and pj_dump's output, and what an odd event does to them."""

import gzip
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import PJ_DUMP
from support import FIXTURES, write

from trimtab.errors import InputError
from trimtab.model.trace import Role
from trimtab.readers.paje import words as paje_words
from trimtab.readers.traces import read_tasks

LINKS = FIXTURES / "simgrid_links"
HALO = FIXTURES / "causes/simgrid/halo.paje"
HEADER = "".join(line for line in HALO.read_text().splitlines(keepends=True) if line.startswith("%"))
TWO_RANKS = HEADER + "0 P 0 MPI\n2 S P MPI_STATE\n4 L 0 P P MPI_LINK\n6 0 a P 0 rank-0\n6 0 b P 0 rank-1\n"
FIRST_LINE = TWO_RANKS.count("\n") + 1
BARRIER = "12 0.4 S b PMPI_Barrier\n12 1 S a PMPI_Barrier\n13 1 S a\n13 1 S b\n"


@pytest.fixture
def read(tmp_path):
    return lambda events: read_tasks(write(tmp_path / "run.paje", TWO_RANKS + events))


def states(tasks, resource):
    rows = tasks.rows[tasks.rows["resource"] == resource]
    return [(row.kind, round(row.start_ms, 6), round(row.end_ms, 6)) for row in rows.itertuples()]


def busy_ms(tasks):
    rows = tasks.rows[tasks.rows["role"] == Role.BUSY]
    return (rows["end_ms"] - rows["start_ms"]).groupby(rows["resource"]).sum().to_dict()


def routes(tasks):
    """Such as 1>0 for each message in the order of their receives, with a star for one from any source."""
    messages = tasks.ranks.messages.sort_values(["receiver", "receive_ms"], kind="stable")
    return " ".join(
        f"{row.sender[-1]}>{row.receiver[-1]}{'*' if row.any_source else ''}" for row in messages.itertuples()
    )


def test_the_time_between_mpi_calls_is_work(read):
    tasks = read(BARRIER)
    assert tasks.ranks.of_resource.to_dict() == {"rank-0": "rank-0", "rank-1": "rank-1"}
    assert busy_ms(tasks) == {"rank-0": 1000, "rank-1": 400}


def test_work_lies_between_init_and_finalize_and_calls_of_one_instant_keep_their_order(read):
    calls = [("Init", 1, 2), ("Isend", 3, 3), ("Irecv", 3, 3), ("Isend", 3, 3), ("Finalize", 5, 5), ("Finalized", 6, 6)]
    tasks = read("".join(f"12 {start} S a MPI_{name}\n13 {end} S a\n" for name, start, end in calls))
    expected = [(f"MPI_{name}", 1000 * start, 1000 * end) for name, start, end in calls]
    expected.insert(4, ("computing", 3000, 5000))
    expected.insert(1, ("computing", 2000, 3000))
    assert states(tasks, "rank-0") == expected
    assert tasks.ranks.missing == ["rank-1"]


def test_replayed_actions_are_calls(read):
    tasks = read("12 0 S a computing\n12 0 S b computing\n11 0.4 S b action_barrier\n11 1 S a action_barrier\n")
    assert busy_ms(tasks) == {"rank-0": 1000, "rank-1": 400}
    assert len(tasks.ranks.of_resource) == 2


def test_a_trace_without_calls_has_no_ranks(read):
    assert read("12 0 S a solve\n13 1 S a\n").ranks is None


def test_the_state_type_with_mpi_calls_is_chosen(read):
    assert busy_ms(read("2 M P MIGRATE_STATE\n12 0 M a moving\n" + BARRIER)) == {"rank-0": 1000, "rank-1": 400}


@pytest.mark.parametrize(
    ("case", "expected", "unmatched"),
    [
        ("both_ways", "3>0 1>0 0>1 2>1 1>2 3>2 2>3 0>3", 0),
        ("halves", "2>0 3>1 0>2 1>3", 0),
        ("exchange_any", "3>0* 0>1* 1>2* 2>3*", 0),
        ("persistent", "3>0 0>1 1>2 2>3", 0),
        ("any_tag", "3>0 2>0 1>0", 0),
        ("any_source", "3>0* 2>0* 1>0*", 0),
        ("wait_any", "1>0* 2>0* 3>0*", 0),
        ("open_ends", "1>2", 2),  # SimGrid records no exchange that has MPI_PROC_NULL on one side
        ("test", "1>0*", 2),  # nor a receive that a test completes
    ],
)
def test_simgrid_links_are_paired_as_the_program_sent_them(case, expected, unmatched):
    tasks = read_tasks(LINKS / f"{case}.paje.gz")
    assert routes(tasks) == expected
    assert tasks.ranks.unmatched_messages == unmatched
    assert (tasks.ranks.messages["send_ms"] < tasks.ranks.messages["receive_ms"]).all()


def test_only_links_between_ranks_are_messages(read):
    links = "15 1 L 0 PTP a k\n16 2 L 0 PTP b k\n15 2 L 0 PTP a lost\n"
    others = "4 M 0 P P MIGRATE_LINK\n15 2 M 0 M b m\n16 2 M 0 M a m\n4 T 0 P P T\n15 2 T 0 G x t\n16 2 T 0 G y t\n"
    ranks = read(BARRIER + links + others).ranks
    assert ranks.messages.to_numpy().tolist() == [["rank-0", "rank-1", 1000, 2000, False]]
    assert ranks.unmatched_messages == 1


def test_pj_dump_gives_ranks_and_messages(tmp_path):
    more = (
        "State, rank 1, State, 0.004, 0.004, 0, 1, MPI_Send\nLink, 0, L, 0.004, 0.005, 0.001, PTP, rank 1, rank 0, k\n"
    )
    ranks = read_tasks(write(tmp_path / "run.csv", PJ_DUMP + more + "State, rank 1, St")).ranks
    assert ranks.messages.to_numpy().tolist() == [["rank 1", "rank 0", 4, 5, False]]


def test_the_exchanges_that_pj_dump_joined_wrongly_are_unmatched():
    tasks = read_tasks(LINKS / "both_ways.csv")
    assert routes(tasks) == ""
    assert tasks.ranks.unmatched_messages == 16
    assert "the Paje file itself" in tasks.notes[-1]


@pytest.mark.parametrize(
    ("events", "note"),
    [
        (
            "13 0.1 S a\n" + BARRIER,
            f"Ends of a state (pops) with no state open are ignored: one, on line {FIRST_LINE}.",
        ),
        (BARRIER.removesuffix("13 1 S b\n"), f"never closed last to the end: one, on line {FIRST_LINE}."),
        ("12 0.2 S a MPI_Send\n13 0.1 S a\n" + BARRIER, "end before their start are left out"),
        (
            "12 0.2 S a MPI_Send\n" + BARRIER.replace("12 1 S a", "12 0.2 S a MPI_Wait\n13 0.2 S a\n12 1 S a"),
            "never return",
        ),
        (BARRIER + "12 1 S", "is cut short"),
        (BARRIER + "13 1 S ran", "is cut short"),
        (BARRIER + "1", "is cut short"),
    ],
)
def test_an_odd_event_gets_a_note_and_leaves_the_run_as_it_is(events, note, read):
    tasks = read(events)
    assert busy_ms(tasks) == {"rank-0": 1000, "rank-1": 400}
    assert tasks.rows["end_ms"].max() == 1000
    assert note in tasks.notes[-1]


def test_a_call_that_lost_its_pop_does_not_take_its_callers(read):
    tasks = read("12 0 S a main\n12 1 S a MPI_Recv\n12 2 S a solve\n13 3 S a\n13 4 S a\n")
    assert states(tasks, "rank-0") == [("main", 0, 4000), ("MPI_Recv", 1000, 2000), ("solve", 2000, 3000)]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("12 x S a solve\n", "the time 'x' is not a number"),
        ("12 inf S a solve\n", "the time 'inf' is not a number"),
        ("12 1 S c solve\n", "the container 'c', which is not defined"),
        ("99 1\n", "event '99' has no %EventDef"),
        ("12 1 S\n", "too few fields"),
        ("12 5 S a x\n13 4 S a\n12 3 S a x\n13 2 S a\n", "sort each container's events by time"),
    ],
)
def test_a_bad_line_is_named_in_any_block(events, message, read, monkeypatch):
    monkeypatch.setattr(paje_words, "BLOCK_CHARS", 100)
    with pytest.raises(InputError, match=f"line {FIRST_LINE + 6}: .*{message}"):
        read("\n# a comment\n" + BARRIER + events + BARRIER)


def test_quoted_words(read):
    values = {'"two  words"': "two  words", '""': "", '" é "': " é ", 'in"ch': 'in"ch', '"open': '"open'}
    for count in (3, len(values)):
        tasks = read("".join(f'11 {at} "S" a\t{word}\n' for at, word in enumerate(list(values)[:count])))
        assert [kind for kind, _, _ in states(tasks, "rank-0")] == list(values.values())[:count]


def test_an_alias_that_is_defined_again(read):
    tasks = read("5 v S first c\n12 0 S a v\n7 1 P a\n6 1 a P 0 rank-2\n5 v S second c\n12 1 S a v\n13 2 S a\n")
    assert states(tasks, "rank-0") == [("first", 0, 1000)]
    assert states(tasks, "rank-2") == [("second", 1000, 2000)]


def with_clocks(text, offset_of_container):
    container_at = {"6": 2, "7": 3, "12": 3, "13": 3, "15": 5, "16": 5}
    lines = [line.split() for line in text.splitlines()]
    for words in lines:
        if words[0] in container_at:
            words[1] = str(Decimal(words[1]) + offset_of_container(int(words[container_at[words[0]]])))
    return "".join(" ".join(words) + "\n" for words in lines)


@pytest.mark.parametrize("case", ["both_ways", "wait_any"])
def test_shifted_clocks_change_no_work_and_no_message(case, tmp_path):
    path = LINKS / f"{case}.paje.gz"
    text = with_clocks(gzip.decompress(path.read_bytes()).decode(), lambda container: container * 7 % 5)
    shifted = read_tasks(write(tmp_path / "run.paje", text))
    assert routes(shifted) == routes(read_tasks(path))
    assert busy_ms(shifted) == pytest.approx(busy_ms(read_tasks(path)))


def test_epoch_times_in_small_blocks_keep_their_digits(tmp_path, monkeypatch):
    expected = read_tasks(HALO)
    monkeypatch.setattr(paje_words, "BLOCK_CHARS", 5000)
    text = with_clocks(HALO.read_text(), lambda _: Decimal("1800000000.999999999"))
    tasks = read_tasks(write(tmp_path / "run.paje", text))
    pd.testing.assert_frame_equal(tasks.rows, expected.rows, rtol=0, atol=1e-9)
    pd.testing.assert_frame_equal(tasks.ranks.messages, expected.ranks.messages, rtol=0, atol=1e-9)


@given(st.lists(st.tuples(st.sampled_from(["set", "push", "push", "pop", "pop", "reset"]), st.sampled_from("ab"))))
def test_states_are_those_of_a_plain_stack(read, changes):
    changes = [("push", "a"), ("push", "b"), *changes]
    numbers = {"set": 11, "push": 12, "pop": 13, "reset": 14}
    stacks = {"a": [], "b": []}
    ends = {}
    for time, (action, container) in enumerate(changes):
        stack = stacks[container]
        for _ in {"push": [], "pop": stack[-1:]}.get(action, stack[:]):
            ends[stack.pop()] = time
        if action in ("set", "push"):
            stack.append(time)
            ends[time] = len(changes) - 1
    events = (f"{numbers[action]} {time} S {container} solve\n" for time, (action, container) in enumerate(changes))
    rows = read("".join(events)).rows
    assert (rows[["start_ms", "end_ms"]] / 1000).to_numpy().tolist() == [list(state) for state in ends.items()]
