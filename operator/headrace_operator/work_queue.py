"""A level-triggered queue of apps. It lives on one event loop, and never gives one app to two workers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from headrace_operator import metrics
from headrace_operator.kinds import AppKey

logger = logging.getLogger(__name__)

Reconcile = Callable[[AppKey], Awaitable[float | None]]
"""Returns the seconds after which to look again, or None when the app is gone."""


class WorkQueue:
    def __init__(self, first_backoff: float = 0.25, max_backoff: float = 60) -> None:
        self._first_backoff = first_backoff
        self._max_backoff = max_backoff
        self._waiting: asyncio.Queue[AppKey] = asyncio.Queue()
        self._due: set[AppKey] = set()
        self._active: set[AppKey] = set()
        self._timers: dict[AppKey, asyncio.TimerHandle] = {}
        self._backoffs: dict[AppKey, float] = {}

    def __len__(self) -> int:
        return self._waiting.qsize()

    def add(self, key: AppKey) -> None:
        """Any number of calls make one reconcile, which starts after the last of them."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._due and key not in self._active:
            self._waiting.put_nowait(key)
        self._due.add(key)

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()

    async def work(self, reconcile: Reconcile) -> None:
        while True:
            key = await self._waiting.get()
            self._due.remove(key)
            self._active.add(key)
            delay = await self._attempt(reconcile, key)
            self._active.remove(key)
            if key in self._due:
                self._waiting.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    async def _attempt(self, reconcile: Reconcile, key: AppKey) -> float | None:
        try:
            with metrics.RECONCILE_SECONDS.time():
                delay = await reconcile(key)
        except Exception:
            backoff = self._backoffs.get(key, self._first_backoff)
            self._backoffs[key] = min(2 * backoff, self._max_backoff)
            metrics.RECONCILES.labels("error").inc()
            logger.exception("%s: reconcile failed, and will be retried in %g s", key, backoff)
            return backoff
        self._backoffs.pop(key, None)
        metrics.RECONCILES.labels("success").inc()
        return delay
