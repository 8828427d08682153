"""The job server of a local run. Importing pandas and matplotlib takes longer than most jobs, so it is done once.

Each job is a fork of the server. The server imports a job's libraries only when that job arrives, so it is idle
while a measurement runs. It ends with the Snakemake process that started it.
"""

import atexit
import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from trimtab.support.process import set_up_process
from trimtab.workflow.job import SERVER_VARIABLE

_SECONDS_TO_TIDY_UP = 5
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


def serve(descriptor: int) -> None:
    set_up_process(starts_workloads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the jobs
    listener = socket.socket(fileno=descriptor)
    try:
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            _start_job(listener)
            _collect_ended_jobs(os.WNOHANG)
    finally:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    _collect_ended_jobs(0)


def _collect_ended_jobs(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _start_job(listener: socket.socket) -> None:
    from trimtab.workflow.runner import import_libraries_of

    with listener.accept()[0] as client, client.makefile("rb") as messages:
        _, streams, _, _ = socket.recv_fds(client, 1, 2)
        line = messages.readline()
        if line.endswith(b"\n"):  # or else the client was killed
            request, environment = json.loads(line)
            with suppress(Exception):  # the job meets the same error, and reports it
                import_libraries_of(request)
            gc.freeze()
            if os.fork() == 0:
                listener.close()
                _be_the_job(request, environment, streams, client)
        for stream in streams:
            os.close(stream)


def _be_the_job(request: str, environment: dict[str, str], streams: list[int], client: socket.socket) -> NoReturn:
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        os.dup2(streams[0], sys.stdout.fileno())
        os.dup2(streams[1], sys.stderr.fileno())
        sys.stdout = os.fdopen(streams[0], "w", buffering=1)
        sys.stderr = os.fdopen(streams[1], "w", buffering=1)
        os.environ.update(environment)
        tempfile.tempdir = None  # so that the job's own TMPDIR counts
        signal.signal(signal.SIGINT, lambda number, _: sys.exit(128 + number))
        threading.Thread(target=_end_with, args=[client], daemon=True).start()
        status = _status_of(request)
        sys.stdout.flush()
        sys.stderr.flush()
        client.sendall(bytes([status]))
    finally:
        os._exit(status)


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


def _end_with(client: socket.socket) -> None:
    """End this job when its client ends, since Snakemake knows only the client."""
    with suppress(OSError):
        client.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_TIDY_UP)  # Python sees no signal inside a long call, such as a kernel
    os._exit(128 + signal.SIGTERM)
