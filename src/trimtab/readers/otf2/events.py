"""An OTF2 archive's events, read one location after another."""

from array import array
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

FLUSH = -1
OFF = -2
"""Regions that stand for the tracer's own time."""


class MessageEnd(NamedTuple):
    """A send or a receive. Messages match in the order in which their ends were posted."""

    location: int
    time: int
    peer: int
    communicator: int
    tag: int
    posted_time: int
    posted_position: int
    size: int = 0


class Collective(NamedTuple):
    row: int
    location: int
    communicator: int
    root: int


class PackedRecords:
    """Tuples of whole numbers, packed."""

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._fields = fields
        self._numbers = array("Q")
        self._withdrawn: list[int] = []
        self.add = self._numbers.extend

    def __len__(self) -> int:
        return len(self._numbers) // len(self._fields)

    def withdraw(self, place: int) -> None:
        self._withdrawn.append(place)

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(
            np.frombuffer(self._numbers, np.uint64).reshape(-1, len(self._fields)), columns=self._fields
        )
        return table.drop(index=self._withdrawn)


class Otf2Events:
    """The visits of regions, as arrays. Times are ticks. `api` is the module _otf2.

    Every handler is given the location, the time, the event's position, and two arguments that are of no use here.
    """

    def __init__(self, api: Any, reader: Any, locations: list[int]) -> None:
        self._off = api.MEASUREMENT_OFF
        self.labels: dict[tuple[int, int], int] = {}  # location, region
        self.label = array("i")
        self.start = array("Q")
        self.end = array("Q")
        self.sends = PackedRecords(MessageEnd._fields)
        self.receives = PackedRecords(MessageEnd._fields)
        self.collectives = PackedRecords(Collective._fields)
        self.send_done: dict[int, int] = {}  # by the place of a nonblocking send; 0 until it completes
        self.cut_short: list[int] = []
        self.never_entered = 0
        self._begin_location()
        for location in locations:
            api.Reader_SelectLocation(reader, location)
        with suppress(api.Error):  # local definitions are optional
            api.Reader_OpenDefFiles(reader)
        api.Reader_OpenEvtFiles(reader)
        callbacks = self._callbacks(api)
        for location in locations:
            self._read(api, reader, callbacks, location)
        api.EvtReaderCallbacks_Delete(callbacks)

    def _callbacks(self, api: Any) -> Any:
        handlers = {
            "Enter": self._on_enter,
            "Leave": self._on_leave,
            "BufferFlush": self._on_flush,
            "MeasurementOnOff": self._on_switch,
            "MpiSend": self._on_send,
            "MpiIsend": self._on_isend,
            "MpiIsendComplete": self._on_isend_complete,
            "MpiRequestCancelled": self._on_cancelled,
            "MpiRecv": self._on_receive,
            "MpiIrecvRequest": self._on_irecv_request,
            "MpiIrecv": self._on_irecv,
            "MpiProbe": self._on_probe,
            "MpiMrecv": self._on_mrecv,
            "MpiImrecvRequest": self._on_imrecv_request,
            "MpiImrecv": self._on_imrecv,
            "MpiCollectiveEnd": self._on_collective,
            "NonBlockingCollectiveRequest": self._on_collective_request,
            "NonBlockingCollectiveComplete": self._on_collective_complete,
        }
        callbacks = api.EvtReaderCallbacks_New()
        for record, handler in handlers.items():
            # Older bindings lack the records of matched probes.
            if set_handler := getattr(api, f"EvtReaderCallbacks_Set{record}Callback", None):
                set_handler(callbacks, handler)
        return callbacks

    def _begin_location(self) -> None:
        self._open: list[tuple[int, int]] = []  # region, row
        self._latest = 0
        self._send_of_request: dict[int, int] = {}
        self._posted: dict[int, tuple[int, int]] = {}  # time and position, by request
        self._probed: dict[int, MessageEnd] = {}  # by message
        self._probed_by_request: dict[int, MessageEnd] = {}
        self._row_of_request: dict[int, int] = {}

    def _read(self, api: Any, reader: Any, callbacks: Any, location: int) -> None:
        self._begin_location()
        if definitions := api.Reader_GetDefReader(reader, location):
            api.Reader_ReadAllLocalDefinitions(reader, definitions)
            api.Reader_CloseDefReader(reader, definitions)
        events = api.Reader_GetEvtReader(reader, location)
        api.Reader_RegisterEvtCallbacks(reader, events, callbacks, None)
        api.Reader_ReadAllLocalEvents(reader, events)
        api.Reader_CloseEvtReader(reader, events)
        for _, row in self._open:
            self.end[row] = self._latest
        if any(region != OFF for region, _ in self._open):
            self.cut_short.append(location)

    def _on_enter(self, location: int, time: int, _at: int, _data: None, _attributes: object, region: int) -> None:
        self._open.append((region, len(self.label)))
        self.label.append(self.labels.setdefault((location, region), len(self.labels)))
        self.start.append(time)
        self.end.append(time)
        self._latest = time

    def _on_leave(self, _location: int, time: int, _at: int, _data: None, _attributes: object, region: int) -> None:
        self._latest = time
        # EZTrace does not always leave the innermost region first.
        for depth in reversed(range(len(self._open))):
            if self._open[depth][0] == region:
                self.end[self._open.pop(depth)[1]] = time
                return
        self.never_entered += 1

    def _on_flush(self, location: int, time: int, at: int, _data: None, _attributes: object, stop: int) -> None:
        self._on_enter(location, time, at, None, None, FLUSH)
        self._on_leave(location, max(time, stop), at, None, None, FLUSH)

    def _on_switch(self, location: int, time: int, at: int, _data: None, _attributes: object, mode: object) -> None:
        if mode == self._off:
            self._on_enter(location, time, at, None, None, OFF)
        elif any(region == OFF for region, _ in self._open):
            self._on_leave(location, time, at, None, None, OFF)

    def _on_send(self, location: int, time: int, at: int, _data: None, _attributes: object, *fields: int) -> None:
        receiver, communicator, tag, size = fields[:4]
        self.sends.add((location, time, receiver, communicator, tag, time, at, size))
        self._latest = time

    def _on_isend(self, location: int, time: int, at: int, _data: None, _attributes: object, *fields: int) -> None:
        request = fields[-1]
        self._send_of_request[request] = len(self.sends)
        self.send_done[len(self.sends)] = 0
        self._on_send(location, time, at, None, None, *fields)

    def _on_isend_complete(self, _location: int, time: int, *rest: Any) -> None:
        request = rest[-1]
        if request in self._send_of_request:
            self.send_done[self._send_of_request.pop(request)] = time

    def _on_cancelled(self, *arguments: Any) -> None:
        request = arguments[-1]
        self._posted.pop(request, None)
        if request in self._send_of_request:
            self.sends.withdraw(self._send_of_request.pop(request))

    def _on_receive(self, location: int, time: int, at: int, _data: None, _attributes: object, *fields: int) -> None:
        sender, communicator, tag, _length = fields
        self._add_receive(MessageEnd(location, time, sender, communicator, tag, time, at))

    def _add_receive(self, receive: MessageEnd) -> None:
        self.receives.add(receive)
        self._latest = receive.time

    def _on_irecv_request(self, _location: int, time: int, at: int, *rest: Any) -> None:
        request = rest[-1]
        self._posted[request] = time, at

    def _on_irecv(self, location: int, time: int, at: int, _data: None, _attributes: object, *fields: int) -> None:
        sender, communicator, tag, _length, request = fields
        self._add_receive(MessageEnd(location, time, sender, communicator, tag, *self._posted.pop(request, (time, at))))

    def _on_probe(self, location: int, time: int, at: int, _data: None, _attributes: object, *fields: int) -> None:
        sender, communicator, tag, message = fields
        self._probed[message] = MessageEnd(location, time, sender, communicator, tag, time, at)

    def _on_mrecv(self, _location: int, time: int, *rest: Any) -> None:
        message, _length = rest[-2:]
        if message in self._probed:
            self._add_receive(self._probed.pop(message)._replace(time=time))

    def _on_imrecv_request(self, *arguments: Any) -> None:
        message, request = arguments[-2:]
        if message in self._probed:
            self._probed_by_request[request] = self._probed.pop(message)

    def _on_imrecv(self, _location: int, time: int, *rest: Any) -> None:
        request, _length = rest[-2:]
        if request in self._probed_by_request:
            self._add_receive(self._probed_by_request.pop(request)._replace(time=time))

    def _on_collective(self, location: int, *rest: Any) -> None:
        communicator, root, _sent, _received = rest[-4:]
        if self._open:
            self.collectives.add((self._open[-1][1], location, communicator, root))

    def _on_collective_request(self, *arguments: Any) -> None:
        request = arguments[-1]
        if self._open:
            self._row_of_request[request] = self._open[-1][1]

    def _on_collective_complete(self, location: int, *rest: Any) -> None:
        """Assign a completion, which is recorded in the wait, to the call that started the collective."""
        communicator, root, _sent, _received, request = rest[-5:]
        if request in self._row_of_request:
            self.collectives.add((self._row_of_request.pop(request), location, communicator, root))
