"""No planted secret or name is in any byte of what a study publishes."""

import base64
import functools
import gzip
import hashlib
import http.server
import json
import os
import re
import shutil
import tarfile
import threading

import pytest
from support import FIXTURES, trimtab, write

from trimtab import api
from trimtab.errors import InputError
from trimtab.readers.recording.decoding import with_other_texts
from trimtab.readers.recording.streams import read_streams
from trimtab.workflow.archive.scrubbing import Scrubber, refuse_secrets_in

COUNTS = b"workload,instructions,cycles,requested_ghz\nw,10,10,1\nw,10,20,2\n"
CONFIG = """# the old password was CANARY_comment
cpi:
  mine:
    repeats: 2
    frequencies: none
    commands:
      w:
        run: [{home}/echo.sh, --password=CANARY_argument, "{{env:PLAIN}}"]
        env: {{HF_TOKEN: CANARY_env}}
  fetched:
    counts: {{url: "http://me:CANARY_url@127.0.0.1:{port}/counts.csv", sha256: {sha256}}}
experiments:
  built:
    build: [cp, -p, src/app.sh, src/app]
    inputs: [src]
    run: [src/app, --password=CANARY_argument]
    outputs: [said.txt]
    repeats: 1
balance:
  b: {{trace: {home}/study/loads, strategy: greedy}}
"""


@pytest.fixture
def port():
    class Guarded(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            knows = self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:CANARY_url').decode()}"
            self.send_response(200 if knows else 401)
            self.end_headers()
            self.wfile.write(COUNTS)

    with http.server.HTTPServer(("127.0.0.1", 0), Guarded) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def holding(word, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert files
    return [file for file in files if word.encode() in file.read_bytes() or word in str(file.relative_to(*folders[:1]))]


@pytest.mark.slow
def test_nothing_planted_is_published_and_a_reviewer_verifies_without_it(tmp_path, port):
    home = tmp_path / "lovelace"
    folder = home / "study"
    write(home / "echo.sh", '#!/bin/sh\necho "$@ $HF_TOKEN $INHERITED_TOKEN $0" | tee given >&2\n').chmod(0o755)
    write(folder / "config/config.yaml", CONFIG.format(home=home, port=port, sha256=hashlib.sha256(COUNTS).hexdigest()))
    write(folder / "loads/objects.csv", "object,pe,load\na,0,1\nb,0,1\nlovelace,1,1\n")
    script = '#!/bin/sh\n# by lovelace\ncat login .netrc >/dev/null\necho "$@ $INHERITED_TOKEN $HOME" >said.txt\n'
    write(folder / "src/app.sh", script).chmod(0o755)
    write(folder / "src/notes.txt", "call it with CANARY_argument")
    write(folder / ".netrc", "machine db password CANARY_netrc")
    password = hashlib.sha256(write(folder / "login", "CANARY_alone").read_bytes()).hexdigest()
    write(folder / "loads/job.env", "CANARY_beside")
    write(folder / "measurements/cpi/series-0/other/plan.json", "of_another_study")
    planted = {"PLAIN": "CANARY_taken", "INHERITED_TOKEN": "CANARY_inherited", "SLURMD_NODENAME": "babbage.uni.edu"}
    caches = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")}  # noqa: PTH111
    author = functools.partial(trimtab, cwd=folder, env=os.environ | caches | planted | {"HOME": str(home)})

    said = [author("run", "--full-log"), author("pack", "--anonymous")]
    assert (folder / "given").read_text().count("CANARY") == 4
    assert "CANARY" not in str([(done.stdout, done.stderr) for done in said])
    assert "loads/objects.csv" in said[1].stdout
    assert all(f": {name}\n" in said[1].stderr for name in (".netrc", "login", "src/notes.txt"))
    for written in ("results", "measurements", ".snakemake"):
        assert holding("CANARY", folder / written) == []
    assert holding(str(home), folder / "results") == []
    changed = author("verify", env=author.keywords["env"] | {"PLAIN": "another"}, status=1)
    assert changed.stdout == "variable PLAIN: not the value that cpi/mine measured\n"

    with tarfile.open(folder / "artifact.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    unpacked = tmp_path / "artifact"
    for word in ("CANARY", "lovelace", "babbage", "uni.edu", "job.env", "of_another_study", str(tmp_path), password):
        assert holding(word, unpacked) == []
    assert [file.name for file in (unpacked / "src").iterdir() if os.access(file, os.X_OK)] == ["app.sh"]
    [kept] = unpacked.rglob("said.txt")
    assert re.fullmatch(r"--password=MASKED-0{9}\d MASKED ~\n", kept.read_text())
    shutil.rmtree(home)
    trimtab("run", "regenerate", cwd=unpacked)
    assert "matches published.json" in trimtab("verify", "published.json", cwd=unpacked).stdout


def test_names_leave_a_compressed_trace(tmp_path):
    text = '{"host_name": "gpu7.cs.uni.edu", "a": "/home/ada/a.py", "b": "gpu7_1.json gpu77 adapt ada@uni.edu"}'
    changed = Scrubber(["ada", "root"], ["gpu7.cs.uni.edu"]).input(
        write(tmp_path / "a.gz", gzip.compress(text.encode()))
    )
    assert json.loads(gzip.decompress(changed)) == {
        "host_name": "anonhost1",
        "a": "~/a.py",
        "b": "anonhost1_1.json gpu77 adapt anonuser1",
    }


def test_a_recording_with_other_names_gives_the_same_numbers(tmp_path):
    original = FIXTURES / "recording-1/slow-rank"
    [job] = shutil.copytree(original, tmp_path / "copy").glob("job-*")
    node = api.imbalance(original).tables["resources"]["node"].iloc[0]
    for file in job.iterdir():
        content = with_other_texts(file, lambda text: "n" * 200 if text == node else text)
        file.unlink()
        file.write_bytes(content)
    assert node not in read_streams(job).texts
    before, after = (api.imbalance(run).tables["resources"] for run in (original, job.parent))
    assert set(after["node"]) == {"n" * 200}
    assert after["busy_ms"].equals(before["busy_ms"])


def test_an_input_that_cannot_be_cleaned_is_refused(tmp_path):
    for name, content in (("a.otf2", b"\0"), ("a.dump", b"\0babbage\0")):
        with pytest.raises(InputError, match="trimtab convert"):
            Scrubber([], ["babbage"]).input(write(tmp_path / name, content))
    for name, text in (("mine.py", f"token = 'ghp_{'a1' * 18}'"), (".env", "DB_PASSWORD=hunter2")):
        with pytest.raises(InputError, match="holds a token or password"):
            refuse_secrets_in(write(tmp_path / name, text))
    refuse_secrets_in(write(tmp_path / "sorting.py", "sorted(loads, key=weight)"))
