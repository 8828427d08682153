"""Simulated jobs on GPUs, written as PyTorch's profiler writes them."""

import json
from collections import Counter
from dataclasses import dataclass, field

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
TRANSFER_MS = 0.5


def event(name, start_ms, end_ms, cat="kernel", tid=7, **args):
    pid = 0 if cat in ("kernel", "gpu_memcpy") else 900
    times = {"ts": round(1e6 + 1000 * start_ms, 3), "dur": round(1000 * (end_ms - start_ms), 3)}
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, **times, "args": args}


@dataclass
class Work:
    name: str
    ms: float


@dataclass
class Meet:
    """A call that ends on all its members together. It has one kernel for each entry of `args`."""

    members: tuple
    kernel: str = ALL_REDUCE
    args: list = field(default_factory=lambda: [{}])
    launched_in: str = ""


END_OF_STEP = object()


class Job:
    def __init__(self, programs):
        """Each rank's program is a list of Work, Meet and END_OF_STEP."""
        self.events = [[] for _ in programs]
        self.now = [0.0] * len(programs)
        self._step_began = [0.0] * len(programs)
        self._counts = Counter()
        left = [list(reversed(program)) for program in programs]
        while any(left):
            assert any([self._advance(rank, left) for rank in range(len(left))]), "a deadlock"  # noqa: C419
        self.run_ms = max(self.now)

    def _advance(self, rank, left):
        action = left[rank][-1] if left[rank] else None
        if isinstance(action, Meet):
            theirs = [left[other][-1] for other in action.members]
            if any(getattr(one, "members", None) != action.members for one in theirs):
                return False
            self._counts[action.members] += 1
            end = max(self.now[other] for other in action.members) + TRANSFER_MS
            for other in action.members:
                self._meet(other, left[other].pop(), end)
        elif isinstance(action, Work):
            self.events[rank].append(event(action.name, self.now[rank], self.now[rank] + action.ms))
            self.now[rank] += left[rank].pop().ms
        elif action:
            self._counts[rank] += 1
            step = f"ProfilerStep#{self._counts[rank]}"
            self.events[rank].append(event(step, self._step_began[rank], self.now[rank], "user_annotation"))
            self._step_began[rank] = self.now[rank]
            left[rank].pop()
        return action is not None

    def _meet(self, rank, meet, end):
        start, number = self.now[rank], len(self.events[rank])
        for stream, args in enumerate(meet.args, 20):
            numbers = {"Seq": self._counts[meet.members]} if "Process Group Name" in args else {}
            self.events[rank].append(event(meet.kernel, start, end, tid=stream, correlation=number, **args, **numbers))
        if meet.launched_in:
            self.events[rank].append(event(meet.launched_in, start - 0.3, start - 0.1, "user_annotation"))
            launch = event("cudaLaunchKernel", start - 0.25, start - 0.2, "cuda_runtime", correlation=number)
            self.events[rank].append(launch)
        self.now[rank] = end

    def write(self, folder, name="rank{}.json", ahead_ms=lambda rank: 0):
        for rank, events in enumerate(self.events):
            moved = [one | {"ts": one["ts"] + 1000 * ahead_ms(rank)} for one in events]
            file = folder / name.format(rank)
            file.parent.mkdir(parents=True, exist_ok=True)
            info = {"rank": rank, "world_size": len(self.events)}
            file.write_text(json.dumps({"distributedInfo": info, "traceEvents": moved}))
        return folder


def group(name, members):
    return [{"Process Group Name": name, "Process Group Ranks": str(list(members))}]


def lockstep(call, steps=10):
    """Rank 2 of 4 works for 30 ms in each step, and the others for 10. `call` gives a rank's calls after that."""
    return Job([steps * [Work("gemm", 30 if rank == 2 else 10), *call(rank), END_OF_STEP] for rank in range(4)])


def one_forward_one_backward(stages, replicas, microbatches, steps, forward_ms, names_peers):
    """Megatron's schedule. `forward_ms` takes the stage, the replica, and the microbatch's number in the whole run."""

    def program(stage, replica):
        rank = stage * replicas + replica

        def link(way, *calls):
            peer = rank + way * replicas
            named = [{"Collective name": one, "Dst Rank" if one == "send" else "Src Rank": peer} for one in calls]
            members = tuple(sorted((rank, peer)))
            return [Meet(members, SEND_RECV, named if names_peers else [{}])] * (0 <= stage + way < stages)

        own = tuple(range(stage * replicas, (stage + 1) * replicas))
        warm_up = stages - stage - 1
        actions = []
        for step in range(steps):
            times = [forward_ms(stage, replica, step * microbatches + at) for at in range(microbatches)]
            forward = (Work("forward", ms) for ms in times)
            backward = (Work("backward", 2 * ms) for ms in times)
            for _ in range(warm_up):
                actions += [*link(-1, "recv"), next(forward), *link(1, "send")]
            actions += link(-1, "recv")
            for left in reversed(range(microbatches - warm_up)):
                actions += [next(forward), *link(1, "send", "recv"), next(backward)]
                actions += link(-1, "send", "recv") if left else link(-1, "send")
            for _ in range(warm_up):
                actions += [*link(1, "recv"), next(backward), *link(-1, "send")]
            actions += [Meet(own, args=group("replicas", own))] * (replicas > 1)
            actions += [Work("optimizer", 2), END_OF_STEP]
        return actions

    return Job([program(stage, replica) for stage in range(stages) for replica in range(replicas)])
