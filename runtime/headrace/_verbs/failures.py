"""How a failed record is described, and what goes to the dead-letter topic."""

from typing import Any

import msgspec

from headrace._serdes.records import Origin, Outgoing, RawRecord
from headrace._serdes.schema_ids import without_schema_ids
from headrace._serdes.serdes import described
from headrace._serdes.stored.envelope import open_envelope

_MAX_CAUSE_LENGTH = 1000


class StepError(Exception):
    """A step failed on one record. Only these follow onError; any other fault stops the thread."""

    def __init__(self, step: str, doing: str = "") -> None:
        self.step = step
        self.doing = doing

    @property
    def cause(self) -> str:
        error = self.__cause__
        detail = f"{type(error).__name__}: {error}" if error else ""
        text = ": ".join(filter(None, (self.doing, detail)))[:_MAX_CAUSE_LENGTH]
        return text.encode(errors="backslashreplace").decode()


def too_deep() -> StepError:
    """For a RecursionError: JSON that could just be decoded may be too deep to copy or to store."""
    return StepError("the topology", "the record is nested too deeply")


def describe_failure(error: StepError, record: RawRecord | Origin | None, subject: tuple[Any, ...]) -> str:
    """Work that time caused has no record. Its `subject` is its key and value, if it has them."""
    if record is None:
        what = f"the key {subject[0]!r:.200}, as time passed" if subject else "a punctuation"
        return f"{error.step} failed on {what}: {error.cause}"
    where = f"topic {record.topic()}, partition {record.partition()}, offset {record.offset()}"
    return f"{error.step} failed on {where}: {error.cause}"


def dead_letter(
    topic: str, error: StepError, record: RawRecord | None, repartitioned: bool, subject: tuple[Any, ...]
) -> Outgoing:
    details: dict[str, object] = {"step": error.step, "cause": error.cause}
    key, value, headers = None, None, []
    if record is not None:
        details |= {"topic": record.topic(), "partition": record.partition(), "offset": record.offset()}
        key, value, headers = record.key(), record.value(), record.headers() or []
        details["timestamp"] = record.timestamp()[1]
        if repartitioned:
            _, content, details["timestamp"] = open_envelope(value)
            value, headers = _as_json(content), without_schema_ids(headers) or []
    elif subject:
        key, value = map(_as_json, subject)
    added = [(f"headrace.{name}", str(detail).encode()) for name, detail in details.items()]
    # Stamped when written: the record's own timestamp may be the very fault.
    return (topic, key, value, None, [*headers, *added], None)


def _as_json(data: Any) -> bytes:
    try:
        text = msgspec.json.encode(data, enc_hook=described)
        # JSON has no NaN, and a null would be a delete when the letter is replayed.
        return text if data is None or text != b"null" else ascii(data).encode()
    except (TypeError, ValueError):
        # Such as an object whose keys are tuples.
        return msgspec.json.encode(ascii(data))
