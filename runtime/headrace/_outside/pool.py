"""Threads for functions that block."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

_Work = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class Pool:
    """Unlike an executor, it replaces a thread whose call hangs, and never keeps its process from ending."""

    def __init__(self) -> None:
        self._threads = 0
        self._idle = threading.Semaphore(0)
        self._work: SimpleQueue[_Work | None] = SimpleQueue()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="headrace-call", daemon=True).start()
            self._threads += 1
        self._work.put((outcome, function, arguments))
        return outcome

    def close(self) -> None:
        for _ in range(self._threads):
            self._work.put(None)

    def _serve(self) -> None:
        while (work := self._work.get()) is not None:
            outcome, function, arguments = work
            try:
                result, error = function(*arguments), None
            except StopIteration as raised:
                # An asyncio future refuses this one, and would never be done.
                result, error = None, RuntimeError(f"the function raised {raised!r}")
            except BaseException as raised:
                result, error = None, raised  # type: ignore[assignment]
            # Idle before anyone hears of the result, so that the next call gets this same thread.
            self._idle.release()
            outcome.set_result(result) if error is None else outcome.set_exception(error)
