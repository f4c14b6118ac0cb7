"""The rows of open sessions.

Each key has a sorted list of its sessions' [start, end]. A session's row is [accumulator] under its end, its
start and the key.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from headrace._serdes.stored.keys import encode_number
from headrace._serdes.values.event_time import END_OF_TIME
from headrace._state.sorted_lists import SortedLists
from headrace._state.store import Store
from headrace._state.timeline import Timeline


class SessionRows:
    def __init__(self, store: Store, put: Callable[[bytes, Any], None]) -> None:
        self.by_end = Timeline(store, b"S", put)
        self.spans = SortedLists(store, b"I", put, itemgetter(0))

    def last_spans(self, key_bytes: bytes) -> list[list[int]]:
        return self.spans.up_to(key_bytes, END_OF_TIME, 2)

    def take(self, key_bytes: bytes, start: int, end: int) -> Any:
        """Removes a session, and gives its accumulator."""
        self.spans.change(key_bytes, [[start, end]])
        return self.by_end.take(end, encode_number(start) + key_bytes)[0]

    def add(self, key_bytes: bytes, start: int, end: int, acc: Any) -> None:
        self.spans.change(key_bytes, (), [start, end])
        self.by_end.add(end, encode_number(start) + key_bytes, [acc])
