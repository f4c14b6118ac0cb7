"""What passes between a task and the service of one of its call steps."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from headrace._api.user_code.functions import RecordContext
from headrace._serdes.records import Headers, RawRecord


class Call(msgspec.Struct, gc=False, eq=False):
    """One value on its way through a call step."""

    key: Any
    value: Any
    """The function's result, once it is done."""
    timestamp: int
    headers: Headers
    record: RawRecord
    context: RecordContext | None
    """Only for a function that reads it."""
    error: BaseException | None = None
    stops: list[Any] | None = None
    """Where the task has taken the result since."""


class Finished(NamedTuple):
    calls: list[Call]
    retries: int
    seconds: float


@dataclass(frozen=True)
class CallFunctions:
    call: Callable[..., Any]
    """Takes the client, a key, a value or a list of them, a timestamp, headers and a RecordContext."""
    blocks: bool
    open: Callable[[], Any] | None
    close: Callable[[Any], Any] | None
    unavailable_on: tuple[type[BaseException], ...]


class Line:
    """One task's calls of one step. Lines take turns, so that one task's backlog holds up no other."""

    def __init__(self) -> None:
        self.unsent: list[Call] = []
        """Only the main thread touches it."""
        self.waiting: deque[Call] = deque()
        """Only the event loop touches it."""
        self.finished: deque[Finished] = deque()
