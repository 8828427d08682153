"""A fork of the job server, which runs one job after another.

A process's first job costs twice what the next do: it copies the server's memory, loads fonts and fills caches.
"""

import gc
import json
import os
import resource
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn, Self

MOST_KIB = 500_000
"""A worker that has ever held more ends with its job, which gives the memory back."""
_SECONDS_TO_TIDY_UP = 5
_STDIN, _STDOUT, _STDERR = range(3)


@dataclass(frozen=True)
class Order:
    """A job as its client asks for it."""

    request: str
    environment: dict[str, str]
    streams: list[int]
    """The client's standard output and error."""
    client: socket.socket

    @classmethod
    def from_client(cls, client: socket.socket) -> Self | None:
        if received := _received(client):
            return cls(*received, client)
        client.close()
        return None

    @classmethod
    def from_server(cls, channel: socket.socket) -> Self | None:
        if received := _received(channel):
            request, environment, (*streams, client) = received
            return cls(request, environment, streams, socket.socket(fileno=client))
        return None

    def pass_on(self, channel: socket.socket) -> None:
        socket.send_fds(channel, [b"\n"], [*self.streams, self.client.fileno()])
        channel.sendall(json.dumps([self.request, self.environment]).encode() + b"\n")

    def close(self) -> None:
        for stream in self.streams:
            os.close(stream)
        self.client.close()


def _received(connection: socket.socket) -> tuple[str, dict[str, str], list[int]] | None:
    """Return a request, its environment and the descriptors that came with it, or None if the sender has ended."""
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile("rb") as messages:
        line = messages.readline()
    if line.endswith(b"\n"):
        request, environment = json.loads(line)
        return request, environment, descriptors
    for descriptor in descriptors:
        os.close(descriptor)
    return None


def work(first: Order, server: socket.socket, takes_more: bool) -> NoReturn:
    """Run this job, and then those that the server sends. After a failure, nothing in the process is trusted."""
    status = 1
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, _STDIN)
        signal.signal(signal.SIGINT, lambda number, _: sys.exit(128 + number))
        order: Order | None = first
        while order:
            status = _run(order)
            for stream in (_STDOUT, _STDERR):  # the rule's `tee` ends only when nobody holds its pipe
                os.dup2(nowhere, stream)
            stays = takes_more and not status and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MOST_KIB
            if stays:  # all this comes before the answer, after which a measurement may start
                gc.collect()
                gc.freeze()
                server.sendall(b"\n")
            with suppress(OSError):
                order.client.sendall(bytes([status]))
            order.close()
            order = Order.from_server(server) if stays else None
    finally:
        os._exit(status)


def _run(order: Order) -> int:
    os.dup2(order.streams[0], _STDOUT)
    os.dup2(order.streams[1], _STDERR)
    sys.stdout = os.fdopen(_STDOUT, "w", buffering=1, closefd=False)
    sys.stderr = os.fdopen(_STDERR, "w", buffering=1, closefd=False)
    os.environ.update(order.environment)
    tempfile.tempdir = None  # so that the job's own TMPDIR counts
    is_over = threading.Event()
    watcher = threading.Thread(target=_end_with, args=[order.client, is_over], daemon=True)
    watcher.start()
    status = _status_of(order.request)
    sys.stdout.flush()
    sys.stderr.flush()
    if not status:
        is_over.set()
        order.client.shutdown(socket.SHUT_RD)  # wakes the watcher
        watcher.join()
    return status


def _status_of(request: str) -> int:
    from trimtab.workflow.runner import run_request

    try:
        run_request(request)
    except SystemExit as stopped:
        return stopped.code if isinstance(stopped.code, int) else 1
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def _end_with(client: socket.socket, is_over: threading.Event) -> None:
    """End this job when its client ends, since Snakemake knows only the client."""
    with suppress(OSError):
        client.recv(1)
    if is_over.is_set():
        return
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_TIDY_UP)  # Python sees no signal inside a long call, such as a kernel
    os._exit(128 + signal.SIGTERM)
