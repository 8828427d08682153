"""Switching counting on and off through a pair of FIFOs, in the words of `perf stat --control`."""

import os
import select
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from trimtab.errors import HostError
from trimtab.host.processes import POLL_S, hand_to_user

Switch = Callable[[bool], None]
"""Turns something that counts on or off."""
ANSWER_TIMEOUT_S = 30
_ANSWER = b"ack\n\0"
_READ_BYTES = 4096


@dataclass(frozen=True)
class Fifos:
    control: Path
    answers: Path
    control_descriptor: int
    answers_descriptor: int

    def tell_perf(self, on: bool, has_ended: Callable[[], bool]) -> None:
        """Switch perf on or off, and wait until it has done so, or has ended."""
        os.write(self.control_descriptor, b"enable\n" if on else b"disable\n")
        deadline = time.monotonic() + ANSWER_TIMEOUT_S
        while not has_ended():
            if select.select([self.answers_descriptor], [], [], POLL_S)[0]:
                os.read(self.answers_descriptor, len(_ANSWER))
                return
            if time.monotonic() > deadline:
                raise HostError(f"perf did not answer within {ANSWER_TIMEOUT_S} s when told to switch its counters")


@contextmanager
def fifos(folder: Path, prefix: str = "") -> Iterator[Fifos]:
    control = folder / f"{prefix}ctl"
    answers = folder / f"{prefix}ack"
    with _open_fifo(control) as control_descriptor, _open_fifo(answers) as answers_descriptor:
        yield Fifos(control, answers, control_descriptor, answers_descriptor)


@contextmanager
def _open_fifo(path: Path) -> Iterator[int]:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)  # both ends, so that nobody's open has to wait
    try:
        hand_to_user(path)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def relaying(folder: Path, meter: Switch, to_perf: Fifos | None) -> Iterator[Fifos]:
    """Take perf's place towards a workload, so that the meter follows the region that the workload marks."""
    ended = Event()
    switches = [meter]
    if to_perf:
        switches.append(lambda on: to_perf.tell_perf(on, ended.is_set))
    with fifos(folder, "relay-") as pair, ThreadPoolExecutor(1) as thread:
        relay = thread.submit(_relay, pair, switches, ended)
        try:
            yield pair
        finally:
            ended.set()
            os.write(pair.control_descriptor, b"\n")  # wakes it
        relay.result()
    meter(False)  # a region may last to the program's end


def _relay(pair: Fifos, switches: Sequence[Switch], ended: Event) -> None:
    failures = []
    while not ended.is_set():
        for word in os.read(pair.control_descriptor, _READ_BYTES).replace(b"\0", b"").split():
            try:
                _pass_on(word, switches)
            except HostError as error:  # the workload still waits for its answer
                failures.append(error)
            os.write(pair.answers_descriptor, _ANSWER)
    if failures:
        raise failures[0]


def _pass_on(word: bytes, switches: Sequence[Switch]) -> None:
    if word in (b"enable", b"disable"):
        for switch in switches:
            switch(word == b"enable")
