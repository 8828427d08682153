"""OTF2 archives: ranks, messages, communicators and roots."""

import shutil
from contextlib import contextmanager

import pytest
from support import FIXTURES, shared

from trimtab.model.calls import RECORDING_OFF, TRACER_FLUSH
from trimtab.readers.otf2.reader import read_otf2

otf2 = pytest.importorskip("otf2")
EZTRACE = FIXTURES / "causes/eztrace"
NO_ROOT = 2**32 - 1


class Run:
    """Four ranks, whose ticks are milliseconds. MPI numbers them in the reverse order of their locations."""

    def __init__(self, archive):
        self.define = archive.definitions
        node = self.define.system_tree_node("node")
        groups = [self.define.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in (3, 2, 1, 0)]
        self.locations = [self.define.location("Master thread", group=group) for group in groups][::-1]
        self.writers = [archive.event_writer_from_location(location) for location in self.locations]
        self.group(otf2.GroupType.COMM_LOCATIONS, range(4))
        self.world = self.communicator("MPI_COMM_WORLD", range(4))

    def group(self, group_type, ranks):
        members = [self.locations[rank] for rank in ranks]
        return self.define.group("", group_type=group_type, paradigm=otf2.Paradigm.MPI, members=members)

    def communicator(self, name, ranks):
        return self.define.comm(name, self.group(otf2.GroupType.COMM_GROUP, ranks))

    @contextmanager
    def call(self, rank, name, start, end):
        region = self.define.region(name)
        self.writers[rank].enter(start, region)
        yield self.writers[rank]
        self.writers[rank].leave(end, region)

    def send(self, rank, time, receiver, communicator, tag=0):
        with self.call(rank, "MPI_Send", time, time + 1) as events:
            events.mpi_send(time, receiver, communicator, tag, 8)

    def receive(self, rank, time, sender, communicator, tag=0):
        with self.call(rank, "MPI_Recv", time - 1, time) as events:
            events.mpi_recv(time, sender, communicator, tag, 8)


@contextmanager
def recording(folder):
    with otf2.writer.open(str(folder), timer_resolution=1000) as archive:
        yield Run(archive)


def messages(tasks):
    """Sender, receiver, and the two times."""
    table = tasks.ranks.messages.sort_values("send_ms")
    number = tasks.ranks.of_resource.str.removeprefix("MPI Rank ").astype(int)
    return [(number[row.sender], number[row.receiver], row.send_ms, row.receive_ms) for row in table.itertuples()]


def test_messages_match_by_communicator_and_tag(tmp_path):
    with recording(tmp_path) as run:
        odd = run.communicator("odd", [3, 1])
        run.send(1, 0, 3, run.world, tag=5)
        run.send(1, 2, 3, run.world)
        run.send(1, 4, 0, odd)
        run.send(1, 6, 3, run.world)
        run.send(1, 8, 2, run.world)
        run.receive(3, 10, 1, odd)
        run.receive(3, 12, 1, run.world)
        run.receive(3, 14, 1, run.world)
        run.receive(3, 16, 1, run.world, tag=5)
        run.receive(0, 18, 9, run.world)
    tasks = read_otf2(tmp_path)
    assert messages(tasks) == [(1, 3, 0, 16), (1, 3, 2, 12), (1, 3, 4, 10), (1, 3, 6, 14)]
    assert tasks.ranks.unmatched_messages == 2


def test_nonblocking_receives_match_in_the_order_of_their_posts(tmp_path):
    with recording(tmp_path) as run:
        for request in (0, 1, 2):
            with run.call(0, "MPI_Isend", request, request) as events:
                events.mpi_isend(request, 1, run.world, 0, 8, request)
        with run.call(0, "MPI_Wait", 3, 4) as events:
            events.mpi_request_cancelled(4, 1)
        for request in (7, 8):
            with run.call(1, "MPI_Irecv", 0, 0) as events:
                events.mpi_irecv_request(0, request)
        for request, time in ((8, 5), (7, 6)):
            with run.call(1, "MPI_Wait", time - 1, time) as events:
                events.mpi_irecv(time, 0, run.world, 0, 8, request)
    tasks = read_otf2(tmp_path)
    assert messages(tasks) == [(0, 1, 0, 6), (0, 1, 2, 5)]
    assert tasks.ranks.unmatched_messages == 0


def test_matched_probes(tmp_path):
    with recording(tmp_path) as run:
        for message in (0, 1):
            run.send(0, message, 1, run.world)
            with run.call(1, "MPI_Mprobe", message, message + 1) as events:
                events.mpi_probe(message + 1, 0, run.world, 0, message)
        with run.call(1, "MPI_Imrecv", 3, 3) as events:
            events.mpi_imrecv_request(3, 0, 9)
        with run.call(1, "MPI_Mrecv", 4, 5) as events:
            events.mpi_mrecv(5, 1, 8)
        with run.call(1, "MPI_Wait", 6, 7) as events:
            events.mpi_imrecv(7, 9, 8)
    assert messages(read_otf2(tmp_path)) == [(0, 1, 0, 7), (0, 1, 1, 5)]


def test_collectives_have_their_communicator_and_root(tmp_path):
    with recording(tmp_path) as run:
        halves = [run.communicator("", [2, 0]), run.communicator("", [3, 1])]
        for rank in range(4):
            with run.call(rank, "MPI_Bcast", 0, 1) as events:
                events.mpi_collective_end(1, otf2.CollectiveOp.BCAST, halves[rank % 2], 0, 8, 8)
            with run.call(rank, "MPI_Ireduce", 2, 3) as events:
                events.non_blocking_collective_request(2, 4)
            with run.call(rank, "MPI_Barrier", 3, 4) as events:
                events.mpi_collective_end(4, otf2.CollectiveOp.BARRIER, run.world, NO_ROOT, 0, 0)
            with run.call(rank, "MPI_Wait", 4, 5) as events:
                events.non_blocking_collective_complete(5, otf2.CollectiveOp.REDUCE, run.world, 1, 8, 8, 4)
    rows = read_otf2(tmp_path).rows.sort_values("resource")
    of_kind = dict(list(rows.groupby("kind")))
    assert of_kind["MPI_Bcast"]["root"].to_list() == ["MPI Rank 2", "MPI Rank 3"] * 2
    assert of_kind["MPI_Bcast"]["communicator"].factorize()[0].tolist() == [0, 1, 0, 1]
    assert of_kind["MPI_Ireduce"]["root"].to_list() == ["MPI Rank 1"] * 4
    assert of_kind["MPI_Barrier"]["communicator"].to_list() == ["MPI_COMM_WORLD"] * 4
    assert of_kind["MPI_Barrier"]["root"].isna().all()
    assert of_kind["MPI_Wait"]["communicator"].isna().all()
    assert of_kind["computing"][["start_ms", "end_ms"]].to_numpy().tolist() == [[1, 2]] * 4


def test_a_region_that_is_never_left_or_never_entered(tmp_path):
    with recording(tmp_path) as run:
        run.writers[0].enter(0, run.define.region("main"))
        run.writers[0].leave(1, run.define.region("other"))
        run.send(0, 5, 1, run.world)
    tasks = read_otf2(tmp_path)
    assert tasks.rows["end_ms"].to_list() == [6, 6]
    assert "cut short on MPI Rank 0/Master thread" in tasks.notes[0]
    assert "never entered" in tasks.notes[1]


def test_eztrace():
    tasks = read_otf2(EZTRACE)
    assert tasks.ranks.of_resource.to_dict() == {f"P#{rank}/P#{rank}T#0": f"P#{rank}T#0" for rank in range(4)}
    assert tasks.rows["communicator"].value_counts().to_dict() == {"MPI_COMM_WORLD": 4 * 13}
    assert not tasks.notes


@pytest.mark.parametrize("size", [None, 0, 300])
def test_a_rank_whose_file_is_lost_or_cut_off_is_missing(size, tmp_path):
    file = shutil.copytree(EZTRACE, tmp_path / "run") / "eztrace_log/536870911.evt"
    data = file.read_bytes()
    file.unlink()
    if size is not None:
        file.write_bytes(data[:size])
    tasks = read_otf2(tmp_path / "run")
    assert tasks.ranks.missing == ["P#1T#0"]
    assert "cut short: P#1/P#1T#0" in tasks.notes[0]


def test_a_published_score_p_trace():
    tasks = read_otf2(shared("tasks/otf2/ping-pong-otf2"))
    found = messages(tasks)
    assert [message[:2] for message in found] == [(0, 1), (1, 0)] * 8
    assert all(sent < received for _, _, sent, received in found)
    assert tasks.ranks.unmatched_messages == 0


def test_the_tracers_own_time_has_rows_and_a_request_has_its_times(tmp_path):
    with recording(tmp_path) as run:
        with run.call(0, "solve", 0, 10) as events:
            events.buffer_flush(2, 5)
        run.writers[0].measurement_on_off(10, otf2.MeasurementMode.OFF)
        run.writers[0].measurement_on_off(20, otf2.MeasurementMode.ON)
        with run.call(0, "MPI_Isend", 20, 21) as events:
            events.mpi_isend(20, 1, run.world, 0, 5000, 7)
        with run.call(0, "MPI_Wait", 22, 30) as events:
            events.mpi_isend_complete(29, 7)
        with run.call(1, "MPI_Irecv", 25, 26) as events:
            events.mpi_irecv_request(25, 3)
        with run.call(1, "MPI_Wait", 27, 31) as events:
            events.mpi_irecv(30, 0, run.world, 0, 5000, 3)
    tasks = read_otf2(tmp_path)
    own = tasks.rows[tasks.rows["kind"].isin([TRACER_FLUSH, RECORDING_OFF])]
    assert own[["kind", "start_ms", "end_ms"]].to_numpy().tolist() == [[TRACER_FLUSH, 2, 5], [RECORDING_OFF, 10, 20]]
    assert tasks.ranks.messages[["posted_ms", "send_done_ms", "size_bytes"]].to_numpy().tolist() == [[25, 29, 5000]]


def test_a_line_end_after_a_files_end_changes_nothing(tmp_path):
    shutil.copytree(EZTRACE, tmp_path / "copy")
    for file in (tmp_path / "copy").rglob("*.evt"):
        file.write_bytes(file.read_bytes() + b"\n")
    assert read_otf2(tmp_path / "copy").rows.equals(read_otf2(EZTRACE).rows)
