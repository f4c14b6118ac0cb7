"""What an output topic's settings let through, so that a record which its brokers would refuse follows
onError. Left to them, it would fail the whole commit, again and again."""

import logging
import sys

from headrace._serdes.values.event_time import wall_clock
from headrace._verbs.kit.failures import StepError
from headrace.model.durations import format_duration

UNLIMITED = sys.maxsize
# A broker judges a timestamp a little later than we do, and by its own clock.
_MOST_MARGIN_MS = 10_000

log = logging.getLogger(__name__)


class TopicRules:
    """A record with a key, no headers, at most `max_bytes`, and a timestamp from `earliest` to `latest`
    needs no `check`."""

    def __init__(
        self,
        topic: str = "",
        max_bytes: int = UNLIMITED,
        needs_key: bool = False,
        before_ms: int = UNLIMITED,
        after_ms: int = UNLIMITED,
        retention_ms: int = UNLIMITED,
    ) -> None:
        self.topic = topic
        self.max_bytes = max_bytes
        self.needs_key = needs_key
        self._before_ms, self._after_ms, self._retention_ms = before_ms, after_ms, retention_ms
        self.earliest, self.latest = -UNLIMITED, UNLIMITED
        self.follow_clock()

    def follow_clock(self) -> None:
        now = wall_clock()
        self.earliest = max(0, now - min(_less_margin(self._before_ms), self._retention_ms // 2))
        self.latest = min(UNLIMITED, now + _less_margin(self._after_ms))

    def check(self, step: str, key: bytes | None, timestamp: int, size: int) -> None:
        if key is None and self.needs_key:
            raise StepError(
                step, f"the key is null, which {self.topic} refuses, as its cleanup.policy is compact"
            )
        if size > self.max_bytes:
            raise StepError(
                step,
                f"a record of {size} bytes is too large for {self.topic}, whose max.message.bytes leaves "
                f"room for {self.max_bytes}",
            )
        if timestamp >= 0 and not self.earliest <= timestamp <= self.latest:
            self._check_time(step, timestamp)

    def _check_time(self, step: str, timestamp: int) -> None:
        age = wall_clock() - timestamp
        for side, distance, limit in (("before", age, self._before_ms), ("after", -age, self._after_ms)):
            if distance > _less_margin(limit):
                raise StepError(
                    step,
                    f"the timestamp {timestamp} is too far in the {'past' if age > 0 else 'future'} for "
                    f"{self.topic}, whose message.timestamp.{side}.max.ms allows {format_duration(limit)}",
                )
        if age > self._retention_ms // 2:
            log.warning(
                "%s writes results with event times from %s ago to %s, whose retention.ms is %s. Kafka "
                "counts that from a record's timestamp, so it may delete them before anyone reads them. "
                "Raise the topic's retention.ms, or set its message.timestamp.type to LogAppendTime",
                step,
                f"{age / 86_400_000:.1f} days",
                self.topic,
                format_duration(self._retention_ms),
            )
            # Once is enough.
            self._retention_ms = UNLIMITED
        self.follow_clock()


def _less_margin(limit_ms: int) -> int:
    return limit_ms - min(limit_ms // 10, _MOST_MARGIN_MS)


NO_RULES = TopicRules()
"""For a log that takes every record."""
