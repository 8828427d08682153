"""What `trimtab run` shows, and the artifact for reviewers."""

import os
import pty
import re
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support import TRIMTAB, study, trimtab, wait_for, write

pytestmark = pytest.mark.slow
LOADS = "object,pe,load\na,0,1\nb,0,1\nc,1,1\n"


def with_plug_in(folder, body):
    write(folder / "loads/objects.csv", LOADS)
    write(folder / "loads/notes.txt", "kept with the trace")
    write(folder / "mine.py", f"import os, pathlib, time\n\ndef place(problem):\n    {body}\n    return problem.home\n")
    return study(folder, balance={"a": {"trace": "loads", "strategy": "mine.py:place"}})


def test_a_failure_shows_its_cause_first(tmp_path):
    lines = trimtab("run", cwd=with_plug_in(tmp_path, "1 / 0"), status=2).stderr.splitlines()
    assert len(lines) == 1
    assert re.fullmatch("trimtab: .*place.*ZeroDivisionError.*", lines[0])
    died = trimtab("run", cwd=with_plug_in(tmp_path, "os.abort()"), status=1).stderr
    assert died.startswith("trimtab: the job for results/balance/a was killed")


def test_ctrl_c_on_a_terminal_says_how_to_resume_and_the_run_does(tmp_path):
    with_plug_in(tmp_path, "pathlib.Path('waiting').touch(); time.sleep(0 if os.path.exists('go') else 300)")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    run = subprocess.Popen([*TRIMTAB, "run"], cwd=tmp_path, stderr=theirs, start_new_session=True, env=environment)
    wait_for((tmp_path / "waiting").exists)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) == 130
    shown = os.read(ours, 1 << 16).decode()
    assert "0/5" in shown
    assert shown.endswith("Stopped. Finished jobs and measured runs are kept, and the same command resumes.\r\n")
    assert not re.search("Error|Traceback", shown)
    write(tmp_path / "go", "")
    assert "The report is" in trimtab("run", cwd=tmp_path).stderr


def test_a_reviewer_regenerates_and_verifies_from_the_artifact_alone(tmp_path):
    folder = with_plug_in(tmp_path / "study", "pass")
    trimtab("run", cwd=folder)
    assert "Not packed" in trimtab("pack", "small.tgz", "--max-input-mb", 0, cwd=folder).stderr
    trimtab("pack", cwd=folder)
    assert "exists already" in trimtab("pack", cwd=folder, status=2).stderr
    write(folder / "loads/objects.csv", LOADS + "d,1,1\n")
    assert "not up to date" in trimtab("pack", "other.tgz", cwd=folder, status=2).stderr

    with tarfile.open(folder / "artifact.tar.gz") as archive:
        archive.extractall(tmp_path / "elsewhere", filter="data")
    unpacked = tmp_path / "elsewhere/artifact"
    [lines] = re.findall("```sh\n(.*?)```", (unpacked / "README.md").read_text(), re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(unpacked / "trimtab-source/src")}
    done = subprocess.run(["bash", "-ec", lines], cwd=unpacked, env=environment, capture_output=True, text=True)
    assert "Everything matches published.json" in done.stdout, done.stderr
    assert "pandas==" in (unpacked / "requirements.txt").read_text()
