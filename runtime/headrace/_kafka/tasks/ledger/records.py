"""The records of an app's positions topic. They are a stored format: see docs/formats.md."""

from typing import TypeVar

import msgspec

from headrace._errors import StateUnreadableError

STARTS, PROGRESS = 0, 1
"""Its partitions. The first is small and has no transactions, so that every thread can read it at once."""
_VERSION = 1


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = _VERSION


class Progress(Record, frozen=True):
    """What was last committed for one partition of an input."""

    topic_id: str
    offset: int
    metadata: str


class Home(Record, frozen=True):
    """Which records of which topic make up one partition of a store."""

    topic: str
    topic_id: str
    start: int = 0
    end: int | None = None
    """None if the store was last written by a release that kept no ledger."""
    moving_to: str | None = None
    """The id of a changelog that has the store's rows below the key `moved`."""
    moved: bytes = b""


class FirstOffsets(msgspec.Struct, frozen=True, rename="camel"):
    topic_id: str
    offsets: dict[int, int]
    """Any other partition starts at its first record."""


class Start(Record, frozen=True):
    """What a thread found out as it started. Of two that name one input or store, the earlier counts."""

    slots_id: str
    inputs: dict[str, FirstOffsets] = {}
    stores: dict[str, Home] = {}
    """Where they were before the app had a ledger."""
    freed: set[str] = set()
    """The ids of deleted internal topics whose names the topology has since put to a new use."""
    chosen: list[str] = []
    """The output topics that records have named, in the order in which they were first asked for."""

    def then(self, later: "Start") -> "Start":
        inputs, stores = later.inputs | self.inputs, later.stores | self.stores
        chosen = [*dict.fromkeys([*self.chosen, *later.chosen])]
        return Start(self.slots_id, inputs, stores, self.freed | later.freed, chosen)


R = TypeVar("R", bound=Record)


def key_of(kind: str, name: str, partition: int) -> bytes:
    return f"{kind}/{name}/{partition}".encode()


def decode(data: bytes, kind: type[R], topic: str) -> R:
    try:
        if (record := msgspec.json.decode(data, type=kind)).version == _VERSION:
            return record
    except msgspec.DecodeError:
        pass
    raise StateUnreadableError.in_topic(topic)
