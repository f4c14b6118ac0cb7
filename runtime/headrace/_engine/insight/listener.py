"""Someone who wants to see records, and what a thread's tasks have seen for them."""

import contextlib
import time
from collections import deque
from collections.abc import Collection
from typing import Any

from headrace._serdes.identity.equality import OPENERS, identity
from headrace._serdes.values.windowed import Windowed
from headrace.model.inspection import Tail, Trace

# A key's records often come together, and should then all be seen.
_BURST_S = 1
_BUFFERED_S = 3


class Listener:
    """Tasks add to it in the main loop, and another Python thread may `drain` it."""

    skips_whole_ways = True
    """Whether a record that is left out at one step is also left out below, so that no trace is half."""

    def __init__(self, steps: Collection[str], key: Any, rate: int) -> None:
        """`key` is None for all keys. `rate` is in traces a second."""
        self.steps = steps
        self.finished: set[object] = set()
        """The places that it wants no more of. Tasks heed this when they are next connected."""
        self.has_key = key is not None
        self._key = identity(key)
        self._rate = rate
        self._traces: deque[Trace] = deque()
        self._free_at: dict[object, float] = {}
        self._missed = self._told_missed = 0

    def wants(self, key: Any) -> bool:
        """Two keys are one as they are in a store. The windows of a key are that key."""
        if not self.has_key:
            return True
        if type(key) is str and not key.startswith(OPENERS):
            return key == self._key
        try:
            return self.wants(key.key) if type(key) is Windowed else identity(key) == self._key
        except Exception:
            return False

    def has_room(self, place: object) -> bool:
        """The places where traces begin share the rate, or a step's input would crowd out its results."""
        now = time.monotonic()
        free_at = max(self._free_at.get(place, 0), now)
        if free_at - now >= _BURST_S or len(self._traces) >= self._rate * _BUFFERED_S:
            self._missed += self.has_key
            self._free_at.setdefault(place, now)
            return False
        self._free_at[place] = free_at
        self._free_at[place] += len(self._free_at) / self._rate
        return True

    def add(self, trace: Trace) -> None:
        self._traces.append(trace)

    def drain(self) -> Tail:
        missed, self._told_missed = self._missed - self._told_missed, self._missed
        tail = Tail([], missed)
        with contextlib.suppress(IndexError):
            for _ in range(len(self._traces)):
                tail.traces.append(self._traces.popleft())
        return tail
