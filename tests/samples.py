"""A small file of the project's own in each outside format."""

import json

from support import write

PAJE = """\
%EventDef PajeDefineContainerType 1
% Alias string
% Type string
% Name string
%EndEventDef
%EventDef PajeDefineStateType 2
% Alias string
% Type string
% Name string
%EndEventDef
%EventDef PajeDefineEntityValue 3
% Alias string
% Type string
% Name string
%EndEventDef
%EventDef PajeCreateContainer 4
% Time date
% Alias string
% Type string
% Container string
% Name string
%EndEventDef
%EventDef PajePushState 5
% Time date
% Container string
% Type string
% Value string
%EndEventDef
%EventDef PajePopState 6
% Time date
% Container string
% Type string
%EndEventDef
%EventDef PajeDestroyContainer 7
% Time date
% Name string
% Type string
%EndEventDef
# rank 0 works for 7 ms around a receive; rank 1 works until it is destroyed
1 R 0 Rank
2 S R State
3 w S "real work"
4 0 a R 0 "rank 0"
4 0 b R 0 "rank 1"
5 0.000 a S w
5 0.001 b S w
5 0.002 a S MPI_Recv
6 0.005 a S
7 0.005 b R
6 0.010 a S
"""
PJ_DUMP = """\
Container, 0, Rank, 0, 0.01, 0.01, rank 0
State, rank 0, State, 0.000, 0.010, 0.010, 0.000000, real work
State, rank 0, State, 0.002, 0.005, 0.003, 1.000000, MPI_Recv
Container, 0, Rank, 0, 0.005, 0.005, rank 1
State, rank 1, State, 0.001, 0.005, 0.004, 0.000000, real work
"""
# Thread 1 is busy for 10.001 us, and the GPU stream for 4 us. As doubles, these times are 0.25 us apart.
CHROME = """{"traceEvents": [
{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "python"}},
{"ph": "X", "cat": "user_annotation", "name": "step", "pid": 1, "tid": 1, "ts": 1800000000000000, "dur": 50},
{"ph": "B", "name": "outer", "pid": 1, "tid": 1, "ts": 1800000000000001.001},
{"ph": "X", "name": "inner", "pid": 1, "tid": 1, "ts": 1800000000000002, "dur": 3},
{"ph": "X", "cat": "user_annotation", "name": "note", "pid": 1, "tid": 1, "ts": 1800000000000006, "dur": 2},
{"ph": "E", "pid": 1, "tid": 1, "ts": 1800000000000011.002},
{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": "stream 7", "ts": 1800000000000004, "dur": 4}
], "distributedInfo": {"rank": 0}}"""
BIG_ID = 2**63 + 1


def vt_task(number, rank, time):
    entity = {"type": "object", "id": BIG_ID + number, "home": 0, "migratable": True}
    return {"entity": entity, "node": rank, "resource": "cpu", "time": time, "subphases": [{"id": 0, "time": time / 2}]}


def vt_documents():
    """Two ranks. Phase 1 repeats phase 0, phase 2 is skipped, and rank 1 holds nothing at first."""
    message = {
        "type": "SendRecv",
        "from": vt_task(0, 0, 0)["entity"],
        "to": vt_task(1, 0, 0)["entity"],
        "bytes": 64.0,
        "messages": 2,
    }
    marks = {"identical_to_previous": {"list": [], "range": [[1, 1]]}, "skipped": {"list": [2], "range": []}}
    phases = [
        [
            {"id": 0, "tasks": [vt_task(0, 0, 2.0), vt_task(1, 0, 1.0)], "communications": [message]},
            {"id": 3, "tasks": [vt_task(0, 0, 5.0)]},
        ],
        [{"id": 0, "tasks": []}, {"id": 3, "tasks": [vt_task(1, 1, 0.5)]}],
    ]
    return [
        {"metadata": {"type": "LBDatafile", "rank": rank, "phases": marks}, "phases": own}
        for rank, own in enumerate(phases)
    ]


def write_vt(folder, documents):
    for rank, document in enumerate(documents):
        write(folder / f"data.{rank}.json", json.dumps(document))
    return folder
