"""Keeps a thread's view of the resizes up to date, in the background. On the planner it also steers them."""

import copy
import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.resizes import Resizes, Stage
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import KafkaUnreachableError, error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.resizing.rules import Crew
from headrace._kafka.resizing.steering import Steering
from headrace._kafka.resizing.wish import wish_of
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.topics import Topics

_USUAL_PAUSE_S = 0.5
_PAUSES_S: dict[Stage, float] = {"following": 0.2, "stopping": 0.03, "draining": 0.03, "vetting": 0.03}

log = logging.getLogger(__name__)


class ResizeWatch:
    def __init__(
        self, admin: AdminClient, topics: Topics, lineage: LineageLog, committed: CommittedOffsets
    ) -> None:
        self.wish = wish_of(topics.plan, topics.layout)
        self.resizes = lineage.resizes
        """The last that fit the thread's topics."""
        self.is_outdated = False
        """Whether the app has other topics by now, so that the thread must be built anew."""
        self._admin = admin
        self.place = (topics.plan.slots_topic, 0)
        self._lineage = copy.copy(lineage)
        self._steering = Steering(admin, topics, committed, self.wish)
        self._read_to = self._wanted_to = lineage.read_to
        self._background = ThreadPoolExecutor(1)
        self._look: Future[bool | None] | None = None
        self._looked_at = 0.0

    def confirm(self) -> Generator[None]:
        """For a task that has read its offsets. It then knows of every step that an earlier owner did."""
        end = (yield from answer(OffsetQuery.ends, self._admin, [self.place]))[self.place]
        self.hear_of(end)
        while self._read_to < end:
            yield

    def hear_of(self, end: int) -> None:
        self._wanted_to = max(self._wanted_to, end)

    def poll(self, crew: Callable[[], Crew | None]) -> None:
        """`crew` gives None unless this thread is the planner."""
        if self.is_outdated or (self._look is not None and not self._hear(self._look)):
            return
        # Any other thread hears soon enough from its monitor.
        is_concerned = self.wish.changes or self.resizes.stage != "tidied"
        is_due = time.monotonic() - self._looked_at >= _PAUSES_S.get(self.resizes.stage, _USUAL_PAUSE_S)
        if self._read_to < self._wanted_to or (is_concerned and is_due):
            self._look = self._background.submit(self._read_and_steer, self.resizes, crew())

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _hear(self, look: Future[bool | None]) -> bool:
        if not look.done():
            return False
        self._look, self._looked_at = None, time.monotonic()
        try:
            has_other_steps = look.result()
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), f"let the app read {self.place[0]}")
            return True
        except KafkaUnreachableError:
            return True
        if has_other_steps is None:
            return True
        known, now = self.resizes, self._lineage.resizes
        if now.last.number != known.last.number:
            log.info("The change of partitions is at the stage %s", now.stage)
        has_other_topics = (now.generation, now.is_under_way) != (known.generation, known.is_under_way)
        self.is_outdated = has_other_topics or has_other_steps
        if not self.is_outdated:
            self.resizes, self._read_to = now, self._lineage.read_to
        return not self.is_outdated

    def _read_and_steer(self, known: Resizes, crew: Crew | None) -> bool | None:
        """Gives whether the topology is to have other steps, or None if the brokers did not say."""
        if OffsetQuery.ends(self._admin, [self.place]).result()[self.place] == self._read_to:
            if not (crew and (step := self._steering.next_step(known, crew))):
                return False
            self._lineage.append(step)
        return self._lineage.has_other_steps()
