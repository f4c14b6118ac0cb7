"""Failures, grouped by step and kind, each with its last cause and traceback."""

import time
import traceback
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from headrace._errors import RecordFailedError
from headrace._meters.code import is_generated, is_ours, is_users, line_name
from headrace._meters.shown import encodable
from headrace.model.inspection import Failure

_MOST_KINDS, _OTHER_KINDS = 100, "Other kinds"
_NO_EXCEPTION = "Refused"
_LONGEST_TRACEBACK = 8000
# Formatting a traceback takes longer than a record does, and every record may fail.
_DETAILS_EVERY_S = 1


class FailureLog:
    def __init__(self, users_packages: frozenset[str]) -> None:
        self.by_step: Counter[str | None] = Counter()
        self._packages = users_packages
        self._groups: dict[tuple[str | None, str], Failure] = {}
        self._detailed_at: dict[tuple[str | None, str], float] = {}

    def note(self, step: str | None, error: BaseException | None, cause: str, place: str | None) -> None:
        self.by_step[step] += 1
        name, now = (step, self._kind(error)), time.time()
        if name not in self._groups and len(self._groups) >= _MOST_KINDS:
            name = (step, _OTHER_KINDS)
        group = self._groups.setdefault(name, Failure(*name, 0, now))
        group.count, group.last_at = group.count + 1, now
        if abs(now - self._detailed_at.get(name, 0)) >= _DETAILS_EVERY_S:
            self._detailed_at[name] = now
            group.place, group.cause = place, encodable(cause)
            group.traceback = None if error is None else encodable(_traceback(error, is_whole=step is None))

    def note_fault(self, error: BaseException) -> None:
        """For what has stopped a task or a thread, unless that was a record which has been noted."""
        if not (isinstance(error, RecordFailedError) and error.step):
            self.note(None, error, str(error), None)

    def groups(self) -> list[Failure]:
        return [*self._groups.values()]

    def _kind(self, error: BaseException | None) -> str:
        if error is None:
            return _NO_EXCEPTION
        frames = traceback.walk_tb(error.__traceback__)
        own = [(frame.f_code.co_filename, line) for frame, line in frames if is_users(frame, self._packages)]
        return type(error).__name__ + (f" at {line_name(*own[-1])}" if own else "")


def merged_failures(*parts: Iterable[Failure]) -> list[Failure]:
    merged: dict[tuple[str | None, str], Failure] = {}
    for failure in sorted((each for part in parts for each in part), key=lambda each: each.last_at):
        earlier = merged.get(name := (failure.step, failure.kind))
        merged[name] = replace(failure, count=failure.count + earlier.count) if earlier else failure
    return [*merged.values()]


def _traceback(error: BaseException, is_whole: bool) -> str:
    """That of a step's failure starts where Headrace calls the user."""
    start = error.__traceback__
    while start and not is_whole:
        if not (is_ours(start.tb_frame) or is_generated(start.tb_frame.f_code.co_filename)):
            break
        start = start.tb_next
    text = "".join(traceback.format_exception(type(error), error, start))
    half = _LONGEST_TRACEBACK // 2
    return text if len(text) <= _LONGEST_TRACEBACK else f"{text[:half]}\n…\n{text[-half:]}"
