"""A thread's event loop, clients and sinks. They outlast its tasks, and so keep their connections."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from headrace._api.sinks import Sink
from headrace._compile.graph import nodes
from headrace._errors import ServiceUnavailable
from headrace._outside.calls import Call, CallFunctions, Line
from headrace._outside.outages import Outage
from headrace._outside.service import Service
from headrace._outside.sink_writer import SinkWriter

_CLOSE_S = 5
_BEAT_S, _BLOCKED_AFTER_S = 1, 30


class Outside:
    """Only the thread's main loop calls it. `stand_ins` replace sinks, by their names."""

    def __init__(self, stand_ins: Mapping[str, Callable[[], Sink]] | None = None) -> None:
        self.stand_ins = stand_ins or {}
        self.services: dict[int, Service] = {}
        self._writers: dict[int, SinkWriter] = {}
        self._lines: dict[Line, Service] = {}
        self._progress = threading.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None
        self._closing = asyncio.Event()
        self._beat_at = 0.0

    def open_line(self, node: nodes.Call, functions: Callable[[], CallFunctions]) -> Line:
        if node.id not in self.services:
            self.services[node.id] = service = Service(node, functions(), self._progress)
            asyncio.run_coroutine_threadsafe(service.open(), self._started_loop())
        self._lines[line := Line()] = self.services[node.id]
        return line

    def close_line(self, line: Line) -> None:
        self._started_loop().call_soon_threadsafe(self._lines.pop(line).drop, line)

    def send_calls(self) -> None:
        """Those of all tasks go together, so that they can share a list."""
        sent: dict[Service, list[tuple[Line, list[Call]]]] = {}
        for line, service in self._lines.items():
            if line.unsent:
                sent.setdefault(service, []).append((line, line.unsent))
                line.unsent = []
        for service, calls in sent.items():
            self._started_loop().call_soon_threadsafe(service.take, calls)

    def writer(
        self, node: nodes.Export, factory: Callable[[], tuple[Callable[[], Sink], Sink]]
    ) -> SinkWriter:
        """`factory` gives what makes the sink, and a first one."""
        if node.id not in self._writers:
            self._writers[node.id] = SinkWriter(node.step, *factory(), self._progress)
        return self._writers[node.id]

    def wait(self, timeout_s: float) -> None:
        """Until a list or a write is done, or a step has no call left."""
        self._progress.wait(timeout_s)
        self._progress.clear()

    def outage(self, lasting_s: float) -> ServiceUnavailable | None:
        """One that has gone on for this long, if there is any."""
        before = time.monotonic() - lasting_s
        return next((outage for since, outage in filter(None, self._outages()) if since <= before), None)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close(_CLOSE_S)
        if self._loop is not None and self._thread is not None and self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(_CLOSE_S)

    def _outages(self) -> Iterator[Outage | None]:
        yield from (service.outages.oldest for service in self.services.values())
        yield from (writer.outage for writer in self._writers.values())
        if self._loop is not None and time.monotonic() - self._beat_at > _BLOCKED_AFTER_S:
            message = (
                f"an async function or an `open` has blocked the event loop for {_BLOCKED_AFTER_S} s. Code "
                "that blocks belongs in a plain function"
            )
            yield self._beat_at, ServiceUnavailable(message, "EventLoopBlocked")

    def _started_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop, self._beat_at = asyncio.new_event_loop(), time.monotonic()
            self._thread = threading.Thread(
                target=self._run, args=[self._loop], name="headrace-loop", daemon=True
            )
            self._thread.start()
        return self._loop

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            asyncio.set_event_loop(loop)
            runner.run(self._live())

    async def _live(self) -> None:
        while not self._closing.is_set():
            self._beat_at = time.monotonic()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _BEAT_S)
        for service in self.services.values():
            await service.close()
