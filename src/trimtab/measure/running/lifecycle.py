"""What happens around one run of a user's workload: set-up and clean-up, a server's client, an antagonist."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from trimtab.errors import HostError
from trimtab.host import perf
from trimtab.host.processes import POLL_S, Finished, Started, last_line, on_cpu, run, started
from trimtab.host.switches import Switch
from trimtab.host.usage import Usage
from trimtab.measure.settings.commands import Antagonist, Client
from trimtab.measure.settings.programs import Program, Programs

LOOPBACK = "127.0.0.1"
_READY_POLL_S = 0.02


def how_it_ended(status: int | None, stderr: str, stdout: str = "") -> str:
    """Describe an end, such as `status 1: no such file`. Some programs, such as redis, complain on stdout."""
    complaint = last_line(stderr) or last_line(stdout)
    ending = "no status" if status is None else f"status {status}"
    return f"{ending}: {complaint}" if complaint else ending


def _why_it_failed(program: Program, done: Finished) -> str:
    """Return why the program failed, or an empty string."""
    if done.status is None:
        return f"{program.title} timed out"
    if done.status != 0:
        return f"{program.title} failed with {how_it_ended(done.status, done.stderr, done.stdout)}"
    return ""


@dataclass(frozen=True)
class Execution:
    outcome: perf.PerfOutcome
    problem: str = ""  # what makes the run invalid, where the outcome does not show it
    usage: Usage | None = None

    @property
    def failure(self) -> str:
        """Return why the run failed, or an empty string."""
        if self.problem:
            return self.problem
        if self.outcome.timed_out:
            return "it timed out"
        return "" if self.outcome.status == 0 else how_it_ended(self.outcome.status, self.outcome.stderr)


def with_setup_and_cleanup(programs: Programs, timeout_s: float, execute: Callable[[], Execution]) -> Execution:
    """Execute a run between its set-up and clean-up. What the set-up leaves running lives until both end."""
    with ExitStack() as stack:
        try:
            if programs.setup:
                done = stack.enter_context(started(programs.setup.line)).finish(timeout_s)
                if failure := _why_it_failed(programs.setup, done):
                    raise HostError(failure)
            execution = execute()
        finally:
            failure = (
                _why_it_failed(programs.cleanup, run(programs.cleanup.line, timeout_s, environment={}))
                if programs.cleanup
                else ""
            )
    # After a run that failed, a clean-up may well fail too, and must not hide the cause.
    if failure and not execution.failure:
        raise HostError(failure)
    return execution


@contextmanager
def disturbing(antagonist: Antagonist, cpus: Sequence[int]) -> Iterator[Started]:
    with started(on_cpu(cpus, antagonist.run)) as process:
        done = process.finish(antagonist.head_start_s)
        if done.status is not None:
            ending = how_it_ended(done.status, done.stderr, done.stdout)
            raise HostError(f"the antagonist must run until it is stopped, but it ended at once with {ending}")
        yield process


@dataclass(frozen=True)
class Service:
    """A server with its client."""

    server: Program
    client: Program
    ready: Program | None
    settings: Client
    client_cpus: Sequence[int]
    timeout_s: float

    @contextmanager
    def up(
        self, events: Sequence[str], cpus: Sequence[int], interval_ms: int | None = None, launcher: Sequence[str] = ()
    ) -> Iterator[perf.Server]:
        """Start the server, and yield it once it is ready."""
        port = self.settings.port
        if port and _takes_connections(port):
            raise HostError(f"{self.server.title} cannot start: another program listens on port {port} already")
        with perf.serving(self.server.line, events, cpus, interval_ms, launcher) as server:
            self._await(server)
            yield server

    def _await(self, server: perf.Server) -> None:
        limit_s = self.settings.ready_timeout_s
        deadline = time.monotonic() + limit_s
        while obstacle := self._why_not_ready(limit_s):
            if server.has_ended():
                ended = server.stop()
                hint = "; it must stay in the foreground" if ended.status == 0 else ""
                ending = how_it_ended(ended.status, ended.stderr, ended.stdout)
                raise HostError(f"{self.server.title} ended before it was ready, with {ending}{hint}")
            if time.monotonic() > deadline:
                raise HostError(f"{self.server.title} was not ready after {limit_s:g} s (ready_timeout_s): {obstacle}")
            time.sleep(_READY_POLL_S)

    def _why_not_ready(self, timeout_s: float) -> str:
        if self.ready:
            return _why_it_failed(self.ready, run(on_cpu(self.client_cpus, self.ready.line), timeout_s, environment={}))
        port = self.settings.port
        return "" if port and _takes_connections(port) else f"nothing listens on port {port} of {LOOPBACK}"

    def load(self, server: perf.Server, warmup: int, meter: Switch | None) -> Execution:
        """Run the client, and stop the server. The counts are the server's; the time and output are the client's."""
        counters = [server.switch, meter] if meter else [server.switch]
        for number in range(warmup + 1):
            is_warm_up = number < warmup
            done = self._run_client(server, [] if is_warm_up else counters)
            if done.status != 0:
                server.process.finish(POLL_S)  # a server that has just died may be the cause
                break
        has_died = server.has_ended()
        ended = server.stop()
        problem = _why_it_failed(self.client, done)
        if has_died:
            ending = how_it_ended(ended.status, ended.stderr, ended.stdout)
            problem = f"{self.server.title} ended before its client did, with {ending}"
        outcome = replace(ended, status=done.status, elapsed_s=done.elapsed_s, stdout=done.stdout, stderr=done.stderr)
        return Execution(outcome, problem)

    def _run_client(self, server: perf.Server, switches: Sequence[Switch]) -> Finished:
        for switch in switches:
            switch(True)
        with started(on_cpu(self.client_cpus, self.client.line)) as client:
            done = client.finish(self.timeout_s, give_up=server.has_ended)
            for switch in reversed(switches):
                switch(False)
        return done


def _takes_connections(port: int) -> bool:
    with socket.socket() as connection:
        connection.settimeout(1)
        return connection.connect_ex((LOOPBACK, port)) == 0
