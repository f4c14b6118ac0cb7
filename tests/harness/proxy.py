"""A proxy on loopback that holds back chosen Kafka requests, as a congested network or a sidecar may."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from tests.harness.waiting import wait_for


class Api(IntEnum):
    HEARTBEAT = 12
    INIT_PRODUCER_ID = 22
    ADD_OFFSETS_TO_TXN = 25
    END_TXN = 26
    TXN_OFFSET_COMMIT = 28


@dataclass(frozen=True)
class Request:
    api: int
    correlation_id: int
    client_id: str

    @classmethod
    def of(cls, frame: bytes) -> Self:
        api, _version, correlation_id, length = struct.unpack_from(">hhih", frame, 4)
        return cls(api, correlation_id, frame[14 : 14 + max(length, 0)].decode())


class Hold:
    """One request that waits in the proxy. What follows it on its connection waits behind it."""

    def __init__(self, matches: Callable[[Request], object]) -> None:
        self.matches = matches
        self.client: socket.socket | None = None
        self.released = threading.Event()
        self.answered = threading.Event()
        self.reply = b""

    def wait_until_caught(self) -> None:
        wait_for("the request to hold back", lambda: self.client)

    def cut_off_client(self) -> None:
        """The client loses its connection. The broker's side stays open, with the request still to come."""
        _shut(self.client)

    def deliver(self) -> bytes:
        """Let the request go on, and return the broker's reply from after its correlation id."""
        self.released.set()
        return wait_for("the reply to the request that was held back", lambda: self.reply)


class KafkaProxy:
    """Stands before one broker without TLS, which must advertise `address`.

    `broker` gives that broker's own address, which is not known until it starts.
    """

    def __init__(self, broker: Callable[[], str]) -> None:
        self.requests: list[Request] = []
        self._broker = broker
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._holds: list[Hold] = []
        self._sockets = {self._listener}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        _in_background(self._accept)
        return self

    def __exit__(self, *exception: object) -> None:
        for each in list(self._sockets):
            _shut(each)
        for hold in self._holds:
            hold.released.set()
            hold.answered.set()
        self._listener.close()

    def hold(self, matches: Callable[[Request], object]) -> Hold:
        """Hold back the next request that matches."""
        self._holds.append(hold := Hold(matches))
        return hold

    def _accept(self) -> None:
        while True:
            _in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        host, port = self._broker().split(":")
        awaited: dict[int, Hold] = {}
        with self._owning(client), self._owning(socket.create_connection((host, int(port)))) as broker:
            _in_background(self._pass_replies, broker, client, awaited)
            for frame in _frames(client):
                self.requests.append(request := Request.of(frame))
                if hold := self._catch(request, client):
                    awaited[request.correlation_id] = hold
                    hold.released.wait()
                broker.sendall(frame)
                if hold:
                    # A broker may drop a request whose connection has closed.
                    hold.answered.wait()

    def _catch(self, request: Request, client: socket.socket) -> Hold | None:
        for hold in self._holds:
            # Outside the lock, since a condition may ask the broker through this proxy.
            if hold.client is None and hold.matches(request):
                with self._lock:
                    if hold.client is None:
                        hold.client = client
                        return hold
        return None

    def _pass_replies(self, broker: socket.socket, client: socket.socket, awaited: dict[int, Hold]) -> None:
        try:
            for frame in _frames(broker):
                with contextlib.suppress(OSError):
                    client.sendall(frame)
                if hold := awaited.pop(int.from_bytes(frame[4:8]), None):
                    hold.reply = frame[8:]
                    hold.answered.set()
        finally:
            _shut(client)

    @contextlib.contextmanager
    def _owning(self, connection: socket.socket) -> Iterator[socket.socket]:
        self._sockets.add(connection)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield connection
        finally:
            self._sockets.discard(connection)
            _shut(connection)
            connection.close()


def _frames(connection: socket.socket) -> Iterator[bytes]:
    """Each whole request or reply, with the size that precedes it."""
    with connection.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            size = int.from_bytes(head)
            if len(body := stream.read(size)) < size:
                return
            yield head + body


def _shut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    def until_disconnected() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_disconnected, daemon=True).start()
