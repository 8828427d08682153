"""`python -m trimtab.workflow.job REQUEST`, the command of every rule. Private to the workflow, and free to change.

It hands the request to the run's job server if there is one, and so imports as little as it can.
"""

import json
import os
import socket
import sys

SERVER_VARIABLE = "TRIMTAB_JOB_SERVER"


def _connected() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(os.environ[SERVER_VARIABLE])
    except (KeyError, OSError):
        connection.close()
        return None
    return connection


def _job(request: str) -> dict[str, str]:
    with open(request, "rb") as file:  # noqa: PTH123
        return json.load(file)["job"]


def main(request: str) -> int:
    # A measurement gets a process of its own, in which no analysis library is loaded.
    connection = None if _job(request)["step"] in ("build", "records") else _connected()
    if connection is None:
        from trimtab.workflow.runner import run_request

        run_request(request)
        return 0
    with connection:
        socket.send_fds(connection, [b"\n"], [sys.stdout.fileno(), sys.stderr.fileno()])
        connection.sendall(json.dumps([request, dict(os.environ)]).encode() + b"\n")
        status = connection.recv(1)
    if not status:
        from trimtab.workflow.console import messages as console

        cause = f"the job for {_job(request)['outputs'][0]} was killed, perhaps for lack of memory"
        console.keep(cause, 1)
        print(f"trimtab: {cause}", file=sys.stderr)
        return 1
    return status[0]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
