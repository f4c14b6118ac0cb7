"""How a failed record is described."""

from typing import Any

from headrace._serdes.records import Origin, RawRecord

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
