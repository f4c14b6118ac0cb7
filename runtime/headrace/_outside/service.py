"""Makes the calls of one step for all of a thread's tasks. It runs on the thread's event loop."""

import asyncio
import inspect
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping, Set
from concurrent.futures import Future
from typing import Any

from headrace._compile.graph import nodes
from headrace._errors import ServiceUnavailable
from headrace._outside.calls import Call, CallFunctions, Finished, Line
from headrace._outside.outages import Outages, backoff_s
from headrace._outside.pool import Pool
from headrace._serdes.values.copying import deep_copy
from headrace._serdes.values.numpy_values import from_numpy, is_numpy
from headrace.model.durations import format_duration

_LEAST_HUNG_THREADS = 32

log = logging.getLogger(__name__)


class Service:
    def __init__(self, node: nodes.Call, functions: CallFunctions, progress: threading.Event) -> None:
        self.node = node
        self.outages = Outages(node.step)
        self.in_flight: dict[asyncio.Task[None], list[Line]] = {}
        """Each call or list, with the lines that still want it."""
        self._functions = functions
        self._progress = progress
        self._lines: deque[Line] = deque()
        """Those that have calls waiting."""
        self._is_open = False
        self._client: Any = None
        self._pool = Pool()
        self._hung: set[Future[Any]] = set()

    async def open(self) -> None:
        """No record is to blame for a client that cannot be made, so it is tried until it can."""
        failures = 0
        while self._functions.open is not None:
            try:
                self._client = await _awaited(self._functions.open())
                break
            except (Exception, ServiceUnavailable) as error:
                self.outages.note(self, " for its `open`", error, "ServiceUnavailable")
            await asyncio.sleep(backoff_s(failures := failures + 1))
        self.outages.end(self)
        self._is_open = True
        self._start_calls()

    async def close(self) -> None:
        self._pool.close()
        try:
            if self._is_open and self._functions.close is not None:
                await _awaited(self._functions.close(self._client))
        except (Exception, ServiceUnavailable):
            log.exception("%s failed to close", self.node.step)

    def take(self, sent: list[tuple[Line, list[Call]]]) -> None:
        for line, calls in sent:
            if not line.waiting:
                self._lines.append(line)
            line.waiting += calls
        self._start_calls()

    def drop(self, line: Line) -> None:
        """Its task has closed. A list that it shares with another task's calls goes on."""
        if line.waiting:
            line.waiting.clear()
            self._lines.remove(line)
        for task, lines in self.in_flight.items():
            if line in lines:
                lines.remove(line)
                if not lines:
                    task.cancel()

    def _start_calls(self) -> None:
        while self._lines and self._is_open and len(self.in_flight) < self.node.concurrency:
            shares, room = [], self.node.size or 1
            while self._lines and room:
                line = self._lines.popleft()
                calls = [line.waiting.popleft() for _ in range(min(room, len(line.waiting)))]
                if line.waiting:
                    self._lines.append(line)
                shares.append((line, calls))
                room -= len(calls)
            task = asyncio.create_task(self._run(shares))
            self.in_flight[task] = [line for line, _ in shares]
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self.in_flight[task]
        self._start_calls()
        # Waking the main loop for each single result would cost more than the call.
        if self.node.size or not self.in_flight:
            self._progress.set()

    async def _run(self, shares: list[tuple[Line, list[Call]]]) -> None:
        started = time.monotonic()
        calls = shares[0][1] if len(shares) == 1 else [call for _, some in shares for call in some]
        retries = await self._settle(calls, self.node.retries)
        seconds = time.monotonic() - started
        for line, some in shares:
            line.finished.append(Finished(some, retries, seconds * len(some) / len(calls)))
            retries = 0

    async def _settle(self, calls: list[Call], retries: int) -> int:
        """Give each call its result or its error. Returns how many tries were repeated."""
        failures = outages = 0
        try:
            while (error := await self._try(calls)) is not None:
                if (outage := self._outage_in(error)) is not None:
                    record, outages = calls[0].record, outages + 1
                    where = f"topic {record.topic()}, partition {record.partition()}"
                    self.outages.note(
                        calls[0], f" at {where}, offset {record.offset()}", outage, "ServiceUnavailable"
                    )
                elif failures < retries:
                    failures += 1
                else:
                    break
                await asyncio.sleep(backoff_s(failures + outages))
        finally:
            if outages:
                self.outages.end(calls[0])
        if error is not None and len(calls) == 1:
            calls[0].error = error
        elif error is not None:
            for half in (calls[: len(calls) // 2], calls[len(calls) // 2 :]):
                failures += await self._settle(half, self.node.retries if len(half) == 1 else 0)
        return failures + outages

    async def _try(self, calls: list[Call]) -> BaseException | None:
        first, limit = calls[0], asyncio.timeout(self.node.timeout / 1000)
        try:
            # The function may change what it is given, and then fail and be given it again.
            value = deep_copy(first.value if self.node.size is None else [call.value for call in calls])
            arguments = (
                self._client,
                deep_copy(first.key),
                value,
                first.timestamp,
                first.headers,
                first.context,
            )
            async with limit:
                result = (
                    await self._in_pool(arguments)
                    if self._functions.blocks
                    else self._functions.call(*arguments)
                )
                if inspect.isawaitable(result):
                    result = await result
            if self.node.size is None:
                first.value = result
            else:
                for call, each in zip(calls, _as_list(result, len(calls)), strict=True):
                    call.value = each
        except asyncio.CancelledError as error:
            # The function may have awaited something that was cancelled, while this task was not.
            if (task := asyncio.current_task()) is None or task.cancelling():
                raise
            return error
        except BaseException as error:
            if limit.expired():
                return TimeoutError(f"no result within its timeout of {format_duration(self.node.timeout)}")
            return error
        return None

    async def _in_pool(self, arguments: tuple[Any, ...]) -> Any:
        self._hung = {each for each in self._hung if not each.done()}
        if len(self._hung) >= max(2 * self.node.concurrency, _LEAST_HUNG_THREADS):
            raise ServiceUnavailable("many calls have timed out and still block: give their client a timeout")
        outcome = self._pool.submit(self._functions.call, *arguments)
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            if not outcome.done():
                self._hung.add(outcome)

    def _outage_in(self, error: BaseException) -> BaseException | None:
        if isinstance(error, BaseExceptionGroup):
            return next(filter(None, map(self._outage_in, error.exceptions)), None)
        return error if isinstance(error, (ServiceUnavailable, *self._functions.unavailable_on)) else None


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


def _as_list(results: Any, count: int) -> list[Any]:
    # Each of these can be iterated, and would give something other than the results in their order.
    misleads = isinstance(results, str | bytes | Mapping | Set) or hasattr(results, "columns")
    if misleads or not isinstance(results, Iterable):
        raise TypeError(
            f"the function must return a list or an array, and it gave a {type(results).__name__}"
        )
    if hasattr(results, "tolist"):
        results = from_numpy(results) if is_numpy(results) else results.tolist()
    if len(found := list(results)) != count:
        raise ValueError(f"the function was given {count} values, and gave {len(found)} results")
    return found
