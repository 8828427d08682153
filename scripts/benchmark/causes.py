"""`imbalance` with its causes, on traces of ranks."""

import shutil

from timing import command, generated, program

EVENTS = 1_000_000
RANKS = 64
MAX_GROWTH = 11


def rows(work, _):
    command("imbalance", generated(work, "ring", EVENTS // 10))  # fills the cache of compiled code
    seconds = {}
    for what, name, target in (("paje", "Paje", None), ("ring", "Paje with links", None), ("chrome", "Chrome", 9)):
        seconds[what], megabytes = min(command("imbalance", generated(work, what, EVENTS)) for _ in range(3))
        yield f"causes, a million events, {name}, command", seconds[what], target, "Y"
        yield "  peak memory", megabytes, 600, "MB"
    if not shutil.which("pj_dump"):
        print("skipped: pj_dump is not installed")
        return
    parsing, _ = min(program("pj_dump", generated(work, "paje", EVENTS)) for _ in range(3))
    yield "pj_dump, the same Paje file", parsing, None, "Y"
    yield "  trimtab takes", seconds["paje"] / parsing, 0.5, "times"
    start_up, _ = min(command("imbalance", generated(work, "paje", EVENTS // 20)) for _ in range(3))
    yield "  a twentieth of the events, which is mostly start-up, takes", start_up / parsing, None, "times"


def growth_rows(work):
    for what in ("paje", "chrome"):
        usual, _ = command("imbalance", generated(work, what, EVENTS))
        longer, _ = command("imbalance", generated(work, what, 10 * EVENTS))
        yield f"causes, {what}, ten times the events", longer / usual, MAX_GROWTH, "times"
        wider, _ = command("imbalance", generated(work, what, 10 * EVENTS, ranks=10 * RANKS))
        yield f"causes, {what}, ten times the ranks, each as long", wider / usual, MAX_GROWTH, "times"
