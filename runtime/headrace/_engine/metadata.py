"""What is committed with an input's offset. This is a stored format: see docs/formats.md."""

import zlib
from typing import Any

import msgspec

from headrace._errors import StateUnreadableError
from headrace._serdes.records import Position

# Format 1 stops at this number, and so never runs a task whose stores or offsets it would misread.
_FORMAT_KEY, _FORMAT = "headrace", 2

REUSED_BY = "store"
"""The stores for which this topic has been the changelog."""
AHEAD = "ahead"
"""Which records past the offset have been processed."""
SETTLED = "settled"
"""While the task has work left: the records below this offset have had all their effects."""
REPLAYED = "replayed"
"""By short_name of its id, the offset in the requests topic below which all replays have been dealt with."""
RESIZE = "resize"
"""The number of the last step of a resize that the task knew of, and whether it has done what that asks."""

# A task tells those below it how far it is, in the metadata of its first input.
WATERMARKS = "out"
"""By short_name of the topic, the watermark of what it has sent, and whether it is idle."""
STAMP = "stamp"
"""No record that it has yet to send is stamped earlier."""
WRITTEN_AT = "written"
"""The same, for a topic whose records are stamped with their Kafka timestamps."""
BEHIND = "behind"
"""By short_name of the step, the time of each processor that has not yet been told of its inputs' time."""
VERSIONS = "versions"
"""By short_name of the store, its version where above 1. A pod that knows less leaves the task alone."""


def short_name(name: str) -> str:
    """Short, since brokers take 4096 bytes of metadata."""
    return f"{zlib.crc32(name.encode()):08x}"


def write_metadata(saved: dict[str, Any]) -> str:
    return msgspec.json.encode({_FORMAT_KEY: _FORMAT, **saved}).decode()


def is_of_format_1(saved: dict[str, Any]) -> bool:
    return saved.get(_FORMAT_KEY) == 1


def read_metadata(position: Position) -> dict[str, Any]:
    """Empty for an offset that another tool set."""
    try:
        saved = msgspec.json.decode(position.metadata, type=dict)
    except msgspec.DecodeError:
        return {}
    if saved.get(_FORMAT_KEY, 1) not in (1, _FORMAT):
        raise StateUnreadableError(
            f"the app's offsets have format {saved[_FORMAT_KEY]}, which needs a newer Headrace"
        )
    return saved if _FORMAT_KEY in saved else {}
