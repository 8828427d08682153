"""Following the files of ranks that srun starts. They are children of slurmd, so each needs a tracer of its own."""

import os
import sys
from pathlib import Path

from trimtab.host.tracer import follow_this_thread

_START = "import sys; sys.path.insert(0, sys.argv[1]); from trimtab.host.rank_tracer import main; main(*sys.argv[2:])"


def before_a_rank(log: Path) -> list[str]:
    """Return the words that go between srun and the program."""
    # Isolated, since the rank's variables and folder are the user's.
    return [sys.executable, "-I", "-c", _START, str(Path(__file__).parents[2]), os.uname().nodename, str(log)]


def main(node: str, log: str, *command: str) -> None:
    if os.uname().nodename == node:  # another has files of its own under the same names
        follow_this_thread(Path(log))
    os.execvp(command[0], command)
