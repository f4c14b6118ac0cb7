"""The records of an app's requests topic. They are a stored format: see docs/formats.md.

Each has the key, the value and the headers of the record that it is about, and then one header of its own.
"""

from typing import TypeVar

import msgspec

from headrace._errors import StateUnreadableError
from headrace._serdes.records import RawRecord

SKIPS, REPLAYS = 0, 1
"""Its partitions. The first is small, and every thread reads it whole."""
PARTITIONS = 2
_HEADER = "headrace.request"
_VERSION = 1

LetterId = tuple[str, int, int]
"""The id of the dead-letter topic, and the letter's partition and offset there."""


class Request(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    version: int = _VERSION
    topic: str
    partition: int
    offset: int

    @property
    def header(self) -> tuple[str, bytes]:
        return _HEADER, msgspec.json.encode(self)


class Skip(Request, frozen=True):
    topic_id: str
    by: str
    reason: str


class ReplayRequest(Request, frozen=True):
    letter: LetterId
    timestamp: int
    store: str | None = None
    """For a result that time caused."""
    sent: bool = False
    """Whether the same transaction put it back into its repartition topic, so that no task need act."""


R = TypeVar("R", bound=Request)


def read_request(record: RawRecord, kind: type[R]) -> R:
    name, content = (record.headers() or [("", None)])[-1]
    try:
        if (
            name == _HEADER
            and (request := msgspec.json.decode(content or b"", type=kind)).version == _VERSION
        ):
            return request
    except msgspec.DecodeError:
        pass
    raise StateUnreadableError.in_topic(record.topic())
