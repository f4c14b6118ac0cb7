"""What goes to the dead-letter topic. Its headers are a stored format: see docs/formats.md."""

import base64
import contextlib
from typing import Any, Literal

import msgspec

from headrace._serdes.records import Outgoing, RawRecord
from headrace._serdes.schema_ids import without_schema_ids
from headrace._serdes.serdes import described
from headrace._serdes.stored.codec import UNSTORABLE, pack
from headrace._serdes.stored.envelope import open_envelope, seal_envelope
from headrace._verbs.kit.failures import StepError

PREFIX = "headrace."

Way = Literal["whole"] | tuple[str, int, tuple[Any, ...]] | None
"""How what failed can be done again: from the whole record, of which nothing stands; from a result, given
with its store and its partition; or not at all."""


def dead_letter(
    topic: str,
    error: StepError,
    record: RawRecord | None,
    repartitioned: bool,
    subject: tuple[Any, ...],
    way: Way,
) -> Outgoing:
    details: dict[str, object] = {"step": error.step, "cause": error.cause}
    key, value, headers = None, None, []
    if record is not None:
        details |= {"topic": record.topic(), "partition": record.partition(), "offset": record.offset()}
        key, value, headers = record.key(), record.value(), record.headers() or []
        details["timestamp"] = record.timestamp()[1]
        if way is None:
            details["partial"] = "true"
        if repartitioned:
            content = open_envelope(value)
            value, headers = _as_json(content[1]), without_schema_ids(headers) or []
            details |= {"timestamp": content[2], "record": _as_text(seal_envelope(*content))}
    elif subject:
        key, value = map(_as_json, subject)
    if isinstance(way, tuple):
        with contextlib.suppress(*UNSTORABLE):
            details |= {"record": _as_text(pack([*way[2]])), "store": way[0], "partition": way[1]}
    added = [(PREFIX + name, str(detail).encode()) for name, detail in details.items()]
    # Stamped when written: the record's own timestamp may be the very fault.
    return (topic, key, value, None, [*headers, *added], None)


def _as_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _as_json(data: Any) -> bytes:
    try:
        text = msgspec.json.encode(data, enc_hook=described)
        # JSON has no NaN, and a null would be read as a delete.
        return text if data is None or text != b"null" else ascii(data).encode()
    except (TypeError, ValueError):
        # Such as an object whose keys are tuples.
        return msgspec.json.encode(ascii(data))
