"""What a GPU's communication kernels do, in which group, and with whom."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.model.calls import COLLECTIVES, Call, Library, Operation, doing
from trimtab.model.trace import Ranks
from trimtab.readers.chrome.events import Label, call_of_kind
from trimtab.readers.chrome.file import TraceFile
from trimtab.readers.chrome.launches import NO_ROW, spans_around_launches
from trimtab.readers.ranks import operations

_DEFAULT_GROUP = "0"  # PyTorch's name for the group of all ranks
_LAUNCH_SPAN = "nccl:"
_CALL = re.compile(r"alltoallv?|allreduce|allgather|reducescatter|broadcast|barrier|reduce|gather|scatter|^send|^recv")
_OWN_KERNELS = {
    "allreduce": re.compile(r"cross_device_reduce|all_?reduce", re.IGNORECASE),
    "allgather": re.compile(r"all_?gather", re.IGNORECASE),
    "reducescatter": re.compile(r"reduce_?scatter", re.IGNORECASE),
    "alltoallv": re.compile(r"all_?to_?all|::int(er|ra)node(_ll)?::(\w*notify\w*|dispatch|combine)", re.IGNORECASE),
}
"""vLLM, SGLang, TensorRT-LLM and DeepEP communicate in kernels of their own, which spin as NCCL's do."""
_COMPILED = "triton_"
"""torch.compile names a kernel after the operators around it, a collective among them."""


def call_in(words: str | None) -> str | None:
    """Return the call that a name such as `_all_gather_base` or `grads-reduce-scatter` speaks of."""
    match = _CALL.search(re.sub("[-_]", "", (words or "").lower()).replace("sendrecv", ""))
    return match[0] if match else None


def with_communication_named(file: TraceFile) -> TraceFile:
    """Rename the kernels whose names do not say what they do. NCCL runs an all-to-all, a send and more as SendRecv."""
    labels = [_named(label, _call_of(label)) for label in file.labels]
    roles = list(file.roles)
    label = file.rows.label
    vague = np.flatnonzero(np.array([_is_vague(call_of_kind(one.kind)) for one in labels])[label])
    if len(vague):
        is_span = np.array([one.kind.startswith(_LAUNCH_SPAN) for one in labels])[label]
        span = spans_around_launches(file, vague, is_span)
        vague, span = vague[span != NO_ROW], span[span != NO_ROW]
        for (own, around), rows in pd.Series(vague).groupby([label[vague], label[span]]):
            label[rows] = len(labels)
            labels.append(_named(labels[own], call_in(labels[around].kind.removeprefix(_LAUNCH_SPAN))))
            roles.append(roles[own])
    used, label = np.unique(label, return_inverse=True) if len(vague) else (np.arange(len(labels)), label)
    rows = file.rows._replace(label=label.astype(np.int32, copy=False))
    return replace(file, labels=[labels[at] for at in used], roles=[roles[at] for at in used], rows=rows)


def _is_vague(call: Call) -> bool:
    return call.library == Library.NCCL and call.name in ("sendrecv", "generic")


def _call_of(label: Label) -> str | None:
    call = call_of_kind(label.kind)
    if _is_vague(call):
        return call_in(label.collective)
    if call.library != Library.NONE or label.category.lower() != "kernel" or label.kind.startswith(_COMPILED):
        return None
    function = re.split(r"[<(]", label.kind.replace("(anonymous namespace)", ""))[0]
    return next((name for name, pattern in _OWN_KERNELS.items() if pattern.search(function)), None)


def _named(label: Label, call: str | None) -> Label:
    return label._replace(kind=doing(label.kind, call)) if call else label


def communicators_by_label(files: list[TraceFile]) -> list[str | None]:
    """Return the communicator of each file's labels. The sibling groups of a device mesh may share one name."""
    groups = [
        (name := _group(file, label, call), label.members or file.header.members.get(name or ""))
        for file in files
        for label, call in zip(file.labels, file.calls(), strict=True)
    ]
    members_by_name = defaultdict(set)
    for name, members in groups:
        if name and members:
            members_by_name[name].add(members)
    return [f"{name} {members}" if len(members_by_name[name or ""]) > 1 else name for name, members in groups]


def _group(file: TraceFile, label: Label, call: Call) -> str | None:
    # A call that copies to or from a GPU is drawn again on the GPU's row.
    if call.operation not in COLLECTIVES or label.category == "gpu_user_annotation":
        return None
    if label.group is None and file.header.group_count == 1 and call.library in (Library.GLOO, Library.NCCL):
        return _DEFAULT_GROUP
    return label.group


def with_messages_by_order(ranks: Ranks, rows: pd.DataFrame, peer: pd.Series) -> Ranks:
    """Match each pair of ranks' sends and receives in order. `peer` is by row.

    If their numbers differ, a trace was cut, and the order is unknown.
    """
    calls = rows.assign(peer=peer.astype("str"), operation=operations(rows))[peer.notna()].sort_values("start_ms")
    calls["rank"] = calls["resource"].astype("str").map(ranks.of_resource)
    calls["time_ms"] = (calls["start_ms"] + calls["end_ms"]) / 2  # a call's ends may also be its neighbours'
    has_a_peer = calls["peer"].isin(ranks.of_resource)
    sends, receives = (
        calls[has_a_peer & (calls["operation"] == operation)].sort_values(channel, kind="stable")
        for operation, channel in ((Operation.SEND, ["rank", "peer"]), (Operation.RECEIVE, ["peer", "rank"]))
    )
    if sends.empty or not np.array_equal(sends[["rank", "peer"]], receives[["peer", "rank"]]):
        return ranks
    messages = {
        "sender": sends["resource"].array,
        "receiver": receives["resource"].array,
        "send_ms": sends["time_ms"].to_numpy(),
        "receive_ms": receives["time_ms"].to_numpy(),
        "any_source": False,
    }
    return replace(ranks, messages=pd.DataFrame(messages), unmatched_messages=int((~has_a_peer).sum()))
