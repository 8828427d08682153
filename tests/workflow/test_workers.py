"""The job server's workers, which run one job after another."""

import os
import socket
import subprocess
import sys
import tempfile

import pytest
from support import write

from trimtab.workflow.job import SERVER_VARIABLE
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import Layout

# A server whose jobs say which process they are, and then run their name as Python.
SERVER = """
import os, sys
from trimtab.workflow import runner, server, worker

def run_request(file):
    print(os.getpid())
    exec(runner.read_request(file).job.name)

runner.run_request, runner.import_libraries_of = run_request, lambda job: None
server.serve(int(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("requests")
    address = f"{tempfile.mkdtemp()}/jobs"  # the server removes its folder
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-c", SERVER, str(listener.fileno())]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])

    def run(code="", status=0, threads="1", **particulars):
        job = WorkflowJob(step="analysis", outputs=["out"], name=code, **particulars)
        request = write(folder / "request", Request(job=job, job_digest="", layout=Layout(folder)).model_dump_json())
        command = [sys.executable, "-m", "trimtab.workflow.job", request]
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), SERVER_VARIABLE: address, "OMP_NUM_THREADS": threads}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout.split()

    yield run
    server.communicate(timeout=120)
    assert server.returncode == 0


def test_a_worker_takes_the_next_job_and_each_has_its_own_output(job):
    worker, printed = job("print('first')")
    assert printed == "first"
    assert job("print('second')") == [worker, "second"]


def test_another_environment_gets_another_worker(job):
    assert job() != job(threads="2") == job(threads="2")


def test_a_users_code_shares_its_process_with_no_other_job(job):
    workers = [job(), job(runs_users_code=True), job(runs_users_code=True)]
    assert len({worker for [worker] in workers}) == 3
    assert job() == workers[0]


@pytest.mark.parametrize(
    ("code", "status"), [("sys.exit(2)", 2), ("1 / 0", 1), ("os.kill(os.getpid(), 9)", 1), ("worker.MOST_KIB = 1", 0)]
)
def test_a_worker_ends_with_a_job_that_fails_or_takes_much_memory(code, status, job):
    assert job() == job(code, status) != job()
