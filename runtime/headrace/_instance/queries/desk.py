"""Answers requests in a thread's process.

A background thread receives them, and answers those that need no store. Reads wait for the main loop, which
alone opens, writes and closes stores, and which serves them between two of its steps.
"""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from multiprocessing.connection import Connection
from typing import Protocol

import msgspec

from headrace._instance.inspecting.messages import Listen, TakeProfile
from headrace._instance.queries.line import Asked
from headrace._instance.queries.messages import (
    Answer,
    ListStores,
    Locate,
    Read,
    Refusal,
    RefusedError,
    unavailable,
)
from headrace._instance.queries.open_stores import OpenStores
from headrace.model.inspection import Profile, Tail

# After this long, the other reads wait for another step, so that queries cannot stop the processing.
_TURN_S = 0.02

log = logging.getLogger(__name__)


class Observing(Protocol):
    def hear(self, listen: Listen) -> Tail: ...

    def profile(self, seconds: float) -> Profile: ...


class QueryDesk:
    def __init__(self, pipe: Connection, name: str) -> None:
        self.observer: Observing | None = None
        """Set once the topology is loaded."""
        self._pipe = pipe
        self._name = name
        self._sending = threading.Lock()
        self._reads: deque[tuple[Asked, Read]] = deque()
        self.stores: OpenStores | None = None
        threading.Thread(target=self._receive, daemon=True).start()

    @contextlib.contextmanager
    def serving(self, stores: OpenStores | None) -> Iterator[None]:
        self.stores = stores
        try:
            yield
        finally:
            self.stores = None
            while self._reads:
                self._reply(self._reads.popleft()[0], self._not_running)

    def serve(self) -> None:
        """For the main loop, after each step."""
        until = time.monotonic() + _TURN_S
        while self._reads and self.stores is not None and time.monotonic() < until:
            asked, read = self._reads.popleft()
            if time.monotonic() < asked.expires_at:
                self._reply(asked, partial(self.stores.read, read))

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._take(msgspec.msgpack.decode(self._pipe.recv_bytes(), type=Asked))

    def _take(self, asked: Asked) -> None:
        stores, observer = self.stores, self.observer
        match asked.request:
            case Read() as read if stores:
                self._reads.append((asked, read))
            case Locate() as locate if stores:
                self._reply(asked, partial(stores.locate, locate))
            case ListStores() if stores:
                self._reply(asked, stores.describe)
            case Listen() as listen if observer:
                self._reply(asked, partial(observer.hear, listen))
            case TakeProfile(seconds) if observer:
                work = partial(observer.profile, seconds)
                threading.Thread(target=self._reply, args=(asked, work), daemon=True).start()
            case _:
                self._reply(asked, self._not_running)

    def _not_running(self) -> Answer:
        raise unavailable("NotRunning", f"{self._name} runs no tasks just now; /status says why")

    def _reply(self, asked: Asked, work: Callable[[], Answer]) -> None:
        try:
            answer = msgspec.msgpack.encode((asked.number, work()))
        except RefusedError as error:
            answer = msgspec.msgpack.encode((asked.number, error.refusal))
        except Exception as error:
            log.exception("A query failed")
            refusal = Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "QueryFailed", f"{self._name}: {error!r}")
            answer = msgspec.msgpack.encode((asked.number, refusal))
        with self._sending, contextlib.suppress(OSError):
            self._pipe.send_bytes(answer)
