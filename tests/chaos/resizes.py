"""Edits of `repartition.partitions`. Each reaches one instance after another, among the other faults."""

import json
import re
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException

COUNTS = (3, 4, 6, 8, 12)
"""Some divide each other and some do not, so that partitions are split, merged, and both at once."""
_LONGEST_PAUSE_S = 6
_STAGES = {"copy": ("copying", "following"), "switch": ("switching",)}


class Resizes:
    def __init__(self, fleet, random, note):
        self.hits = Counter()
        """By stage, how many faults have met a move in it."""
        self._fleet, self._random, self._note = fleet, random, note
        self._before = fleet.partitions
        self._is_under_way = False
        self._ambush = None
        self._restart_at = 0

    def begin(self, choice=lambda count, now: count != now, stage=None, strike=None):
        """`strike` is given a thread that reports `stage`, until it returns what it has hit."""
        counts = [count for count in COUNTS if choice(count, self._fleet.partitions)]
        if not counts or not self.are_over():
            return None
        self._before, self._fleet.partitions = self._fleet.partitions, self._random.choice(counts)
        self._is_under_way, self._ambush = True, stage and (stage, strike)
        return f"from {self._before} to {self._fleet.partitions} partitions"

    def call_off(self, _thread):
        """If the switch comes first, the stores move back."""
        self._fleet.partitions = self._before
        return f"the edit, back to {self._before} partitions"

    def tend(self):
        """Call it often. It restarts an instance whose spec is out of date, or strikes at its stage."""
        fleet = self._fleet
        if stale := sorted(fleet.stale() & {*fleet.available()}):
            if time.monotonic() < self._restart_at:
                return
            # The pause is part of the fault: old and new specs run side by side for that long.
            self._restart_at = time.monotonic() + self._random.uniform(0, _LONGEST_PAUSE_S)
            fleet.kill(stale[0])
            fleet.start(stale[0])
            self._note(f"({stale[0]} restarts with {fleet.partitions} partitions)")
        elif self._ambush:
            stage, strike = self._ambush
            reports = fleet.reports().items()
            found = [t for t, report in reports if (report["resize"] or {}).get("stage") in _STAGES[stage]]
            if found and (hit := strike(self._random.choice(sorted(found)))):
                self._ambush = None
                self.hits[stage] += 1
                self._note(f"(in the {stage}, it hits {hit})")

    def stages(self):
        return {report["resize"]["stage"] for report in self._fleet.reports().values() if report["resize"]}

    def are_over(self):
        """Whether the stores have the count that is asked for, and no topic of another is left."""
        if self._is_under_way and not self._fleet.stale() and self._counts() == [self._fleet.partitions]:
            self._is_under_way, self._ambush = False, None
            self._note(f"(the stores are in {self._fleet.partitions} partitions)")
        return not self._is_under_way

    def outcomes(self):
        """How many moves the app has recorded as switched, and as called off."""
        records = (message.value() for message in self._fleet.app.read("slots") if message.partition() == 0)
        stages = Counter(json.loads(record).get("stage") for record in records)
        return {"resizes_switched": stages["switched"], "resizes_called_off": stages["calledOff"]}

    def _counts(self):
        app = self._fleet.app
        moved = re.compile(rf"{app.id}-checks-repartition(-\d+)?")
        # While brokers are down, the answer can wait.
        with suppress(KafkaException):
            topics = app.kafka.admin.list_topics(timeout=1).topics
            return [len(topic.partitions) for name, topic in topics.items() if moved.fullmatch(name)]
        return None
