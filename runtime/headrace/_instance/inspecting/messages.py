"""What a thread says of its steps unasked, and what it can be asked."""

import msgspec

from headrace.model.inspection import Clock, Failure, HotKeys, LargeRow, Step


class Insight(msgspec.Struct):
    """As in an Inspection, for one thread."""

    taken_at: float = 0
    clocks: dict[str, list[Clock]] = {}
    senders: dict[str, list[Clock]] = {}
    hot_keys: dict[str, HotKeys] = {}
    large_rows: dict[str, list[LargeRow]] = {}
    failures: list[Failure] = []
    steps: list[Step] | None = None
    """Only when they are news."""


class Listen(msgspec.Struct, tag=True, frozen=True):
    listener: str
    step: str | None
    key: bytes | None
    """Encoded."""
    rate: int


class TakeProfile(msgspec.Struct, tag=True):
    seconds: float
