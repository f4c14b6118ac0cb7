"""Finds out whether a request of a committed transaction may still be on its way to a broker.

When a reply does not come, librdkafka sends the request again, and reports only the last outcome. The first
copy may yet arrive, and names no transaction: only the producer's epoch, which librdkafka keeps from one to
the next. So a late EndTxn commits half of a later transaction, and a late TxnOffsetCommit rewinds its
offsets. Records are safe, since they are numbered.

Only librdkafka's protocol log tells of each copy and each reply at once. Its statistics come on a timer, and
the time that a call took cannot tell a retry from a slow broker.
"""

import logging
import re
from collections import Counter
from typing import Any

END_TXN, TXN_OFFSET_COMMIT = "EndTxn", "TxnOffsetCommit"
_TRAFFIC = re.compile(rf"\b(Sent|Received) ({END_TXN}|{TXN_OFFSET_COMMIT})(?:Request|Response)\b")
# From librdkafka's log_level, which it ignores once any debug context is on.
_LEVELS = {**dict.fromkeys("012", logging.CRITICAL), "3": logging.ERROR, "4": logging.WARNING}


class StrayRequests:
    """Stands in for a transactional producer's logger, and passes on what that would have been given."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._logger: logging.Logger = settings["logger"]
        self._debug = settings.get("debug")
        self._level = logging.DEBUG if self._debug else _LEVELS.get(str(settings["log_level"]), logging.INFO)
        self._seen: Counter[tuple[str, ...]] = Counter()
        self._expected = {END_TXN}

    @property
    def settings(self) -> dict[str, Any]:
        """These go over the user's."""
        return {"logger": self, "debug": f"{self._debug},protocol" if self._debug else "protocol"}

    def log(self, level: int, template: str, *arguments: object) -> None:
        if arguments and "Txn" in (text := str(arguments[-1])) and (traffic := _TRAFFIC.search(text)):
            self._seen[traffic.groups()] += 1
        if level >= self._level:
            self._logger.log(level, template, *arguments)

    def expect(self, request: str) -> None:
        self._expected.add(request)

    def end_transaction(self) -> str | None:
        """Why a copy may be astray, or None if each was answered. Poll the producer first, for its log."""
        seen, self._seen = self._seen, Counter()
        expected, self._expected = self._expected, {END_TXN}
        for request in sorted(expected):
            sent, answered = seen["Sent", request], seen["Received", request]
            # Silence proves nothing: another release of librdkafka may word its log differently.
            if not sent or sent != answered:
                return f"librdkafka logged {sent} {request} requests and {answered} replies"
        return None
