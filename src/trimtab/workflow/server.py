"""The job server of a local run. Importing pandas and matplotlib takes longer than most jobs, so it is done once.

The server hands each job to a worker, which is a fork of it. It imports a job's libraries only when that job arrives,
so it is idle while a measurement runs. It ends with the Snakemake process that started it.
"""

import atexit
import gc
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trimtab.support.process import set_up_process
from trimtab.workflow.job import SERVER_VARIABLE
from trimtab.workflow.worker import Order, work

_MAIN = "import sys; from trimtab.workflow.server import serve; serve(int(sys.argv[1]))"


def start_job_server() -> None:
    """Start the server if its socket can be made. Without one, each job imports its libraries itself."""
    address = Path(tempfile.mkdtemp(prefix="trimtab-"), "jobs")  # only its owner can enter this folder
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(address))
        except OSError:  # the path of a socket has at most 107 bytes
            address.parent.rmdir()
            return
        listener.listen()
        command = [sys.executable, "-c", _MAIN, str(listener.fileno())]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    os.environ[SERVER_VARIABLE] = str(address)
    atexit.register(server.communicate)  # closes its input, and waits


@dataclass
class _Worker:
    kind: object
    """It takes only jobs of the step and the environment of its first. Libraries read their number of threads once."""
    is_idle: bool = False


_Workers = dict[socket.socket, _Worker]
"""By the server's end of the channel to each."""


def serve(descriptor: int) -> None:
    set_up_process(starts_workloads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the jobs
    listener = socket.socket(fileno=descriptor)
    workers: _Workers = {}
    try:
        while sys.stdin not in (ready := select.select([sys.stdin, listener, *workers], [], [])[0]):
            for channel in workers.keys() & ready:
                _hear_from(channel, workers)
            if listener in ready:
                _start_job(listener, workers)
            _collect_ended_workers(os.WNOHANG)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    for channel in workers:
        channel.close()
    _collect_ended_workers(0)


def _hear_from(channel: socket.socket, workers: _Workers) -> None:
    with suppress(OSError):
        if channel.recv(1):
            workers[channel].is_idle = True
            return
    del workers[channel]
    channel.close()


def _collect_ended_workers(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _start_job(listener: socket.socket, workers: _Workers) -> None:
    from trimtab.workflow.runner import import_libraries_of, read_request

    order = Order.from_client(listener.accept()[0])
    if order is None:
        return
    kind = None
    with suppress(Exception):  # the job meets the same error, and reports it
        job = read_request(order.request).job
        if not job.runs_users_code:  # that may leave anything behind, and all that it imports must be seen
            kind = (job.step, order.environment)
        for channel, worker in workers.items():
            if worker.is_idle and worker.kind == kind:
                worker.is_idle = False
                order.pass_on(channel)
                order.close()
                return
        import_libraries_of(job)
    ours, theirs = socket.socketpair()
    gc.freeze()
    if os.fork() == 0:
        for inherited in (listener, ours, *workers):
            inherited.close()
        work(order, theirs, takes_more=kind is not None)
    workers[ours] = _Worker(kind)
    theirs.close()
    order.close()
