"""Keeps a thread's view of the resizes up to date, in the background. On the planner it also steers them."""

import copy
import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.evolution.resizes import Resizes, Stage
from headrace._errors import MissingTopicsError, TopicMismatchError
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import KafkaRefusedError, KafkaUnreachableError, error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.resizing.preparation import topics_after
from headrace._kafka.resizing.rules import Crew, Place
from headrace._kafka.resizing.steering import Steering
from headrace._kafka.resizing.wish import wish_of
from headrace._kafka.topics.lineage_log import LineageLog
from headrace._kafka.topics.topics import Topics, describe_topics
from headrace._serdes.records import Position

_USUAL_PAUSE_S, _SHORTEST_PAUSE_S = 0.5, 0.03
_PAUSES_S: dict[Stage, float] = {"following": 0.2}
_MAY_PASS = (KafkaRefusedError, KafkaUnreachableError, MissingTopicsError, TopicMismatchError)

log = logging.getLogger(__name__)


class _View(NamedTuple):
    resizes: Resizes
    after: Topics | None
    read_to: int
    is_outdated: bool = False


class ResizeWatch:
    def __init__(
        self,
        admin: AdminClient,
        topics: Topics,
        after: Topics,
        lineage: LineageLog,
        settings: ClientSettings,
        committed: CommittedOffsets,
    ) -> None:
        self.wish = wish_of(topics.plan, topics.layout)
        self.place = (topics.plan.slots_topic, 0)
        self.resizes = lineage.resizes
        """The last that fit the thread's topics."""
        self.after = None if after is topics else after
        """The topics for after the resize that is under way."""
        self.is_outdated = False
        """Whether the app has other topics by now, so that the thread must be built anew."""
        self.refusal: str | None = None
        """What the brokers said against the last step."""
        self.answers: dict[Place, Position] = {}
        """Of tasks that stay closed, for the thread to commit."""
        self._admin = admin
        self._topics = topics
        self._settings = settings
        self._lineage = copy.copy(lineage)
        self._steering = Steering(admin, topics, settings, committed, self.wish)
        self._read_to = self._wanted_to = lineage.read_to
        self._background = ThreadPoolExecutor(1)
        self._look: Future[_View] | None = None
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
        if self._look is not None and self._look.done():
            self._hear(self._look)
        is_behind = self._read_to < self._wanted_to
        # Any other thread hears soon enough from its monitor.
        is_concerned = is_behind or self.wish.changes or self.resizes.stage != "tidied"
        if self._look is None and is_concerned and not self.is_outdated:
            is_urgent = (is_behind or self.resizes.is_switching) and self.refusal is None
            pause_s = _SHORTEST_PAUSE_S if is_urgent else _PAUSES_S.get(self.resizes.stage, _USUAL_PAUSE_S)
            if time.monotonic() - self._looked_at >= pause_s:
                known = _View(self.resizes, self.after, self._read_to)
                self._look = self._background.submit(self._read_and_steer, known, crew())

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    def _hear(self, look: Future[_View]) -> None:
        self._look, self._looked_at, self.refusal = None, time.monotonic(), None
        try:
            view = look.result()
        except KafkaException as exception:
            return raise_if_lasting(error_of(exception), f"let the app read {self.place[0]}")
        except _MAY_PASS as error:
            self.refusal = str(error)
            return None
        if view.resizes.last.number != self.resizes.last.number:
            log.info("The change of partitions is at the stage %s", view.resizes.stage)
        self.resizes, self.after, self._read_to, self.is_outdated = view
        return None

    def _read_and_steer(self, known: _View, crew: Crew | None) -> _View:
        if OffsetQuery.ends(self._admin, [self.place]).result()[self.place] != known.read_to:
            return self._read(known)
        step = crew and self._steering.next_step(known.resizes, known.after, crew)
        if known.after is not None and self._is_replaced(known.after):
            return known._replace(is_outdated=True)
        if not step:
            return known
        self._lineage.append(step)
        return self._read(known)

    def _read(self, known: _View) -> _View:
        """A resize begins with no pause. Whatever else changes the thread's topics has it built anew."""
        if (has_other_steps := self._lineage.has_other_steps()) is None:
            return known
        before, now, after = known.resizes, self._lineage.resizes, known.after
        if after is None:
            fits = now.generations == before.generations and (
                not now.is_under_way or now.shape == self.wish.shape
            )
        else:
            fits = now.is_under_way and now.generation == before.generation
        if has_other_steps or not fits:
            return known._replace(is_outdated=True)
        if now.is_under_way and not (
            after := after or topics_after(self._admin, self._topics, now, self._settings)
        ):
            return known
        return _View(now, after, self._lineage.read_to)

    def _is_replaced(self, after: Topics) -> bool:
        new = sorted(after.info.keys() - self._topics.info.keys())
        found = describe_topics(self._admin, new, self._settings)
        return any(found.get(topic) != after.info[topic] for topic in new)
