"""Surveys the brokers in the background, for tasks that merge inputs, follow watermarks or go idle."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace._compile.plan.layout import Layout
from headrace._compile.plan.plan import Plan
from headrace._engine.commit import TopicPartition
from headrace._engine.order.survey import Survey, Surveyor
from headrace._engine.task import Task
from headrace._kafka.client.clients import ClientSettings
from headrace._kafka.client.committed import CommittedOffsets
from headrace._kafka.client.errors import error_of, raise_if_lasting
from headrace._kafka.client.offsets import OffsetQuery
from headrace._kafka.topics.monitor import asking_interval_s
from headrace._serdes.values.event_time import wall_clock

_WHILE_AWAITED_S, _WHILE_TIME_MAY_EMIT_S = 0.05, 1
# A survey takes some CPU for each partition, and should leave nearly all of it to the records.
_LEAST_PER_PARTITION_S = 0.0005

_Cut = Mapping[str, Sequence[int]]


class Surveys:
    def __init__(
        self,
        plan: Plan,
        layout: Layout,
        admin: AdminClient,
        settings: ClientSettings,
        unsettled: CommittedOffsets,
    ) -> None:
        self._admin = admin
        self._surveyor = Surveyor(plan, layout)
        # An offset whose transaction is still open is of no use, and waiting for it could take for ever.
        self._committed = unsettled if self._surveyor.senders else None
        self._commit_interval_s = settings.commit_interval_ms / 1000
        self._background = ThreadPoolExecutor(1)
        self._under_way: Future[Survey] | None = None
        self._number = self._partitions = 0
        self._began_at = 0.0
        self._may_emit = False

    def result(self) -> Survey | None:
        """Each survey is given once. One that failed is made up for by the next."""
        if self._under_way is None or not self._under_way.done():
            return None
        ended, self._under_way = self._under_way, None
        try:
            return ended.result()
        except KafkaException as exception:
            raise_if_lasting(error_of(exception), "give the offsets of the app's topics")
            return None

    def begin_if_due(
        self, tasks: Callable[[], list[Task]], is_awaited: bool, is_quiet: bool, cut: _Cut
    ) -> None:
        """While a resize drains the app, its sources seem to end at the cut."""
        if self._under_way is not None or time.monotonic() - self._began_at < self._pause_s(
            is_awaited, is_quiet
        ):
            return
        self._began_at = time.monotonic()
        if listeners := [task for task in tasks() if task.needs_surveys]:
            self._number += 1
            self._may_emit = not is_quiet or any(task.is_waiting for task in listeners)
            for task in listeners:
                task.begin_survey(self._number)
            places = self._surveyor.places | {
                (topic, task.partition) for task in listeners for topic in task.inputs
            }
            self._partitions = len(places)
            self._under_way = self._background.submit(self._survey, self._number, wall_clock(), places, cut)

    def close(self) -> None:
        """Waits for the survey under way, which would never end once the admin client is closed."""
        self._background.shutdown(cancel_futures=True)

    def _pause_s(self, is_awaited: bool, is_quiet: bool) -> float:
        pause = asking_interval_s(self._partitions, is_quiet and not is_awaited)
        if self._may_emit:
            pause = min(pause, _WHILE_TIME_MAY_EMIT_S)
        if is_awaited:
            pause = min(_WHILE_AWAITED_S, self._commit_interval_s / 4)
        elif not is_quiet and self._committed is not None:
            pause = min(pause, self._commit_interval_s / 2)
        return max(pause, self._partitions * _LEAST_PER_PARTITION_S)

    def _survey(self, number: int, began_at: int, places: set[TopicPartition], cut: _Cut) -> Survey:
        committed = self._committed.ask(self._surveyor.senders).result() if self._committed else {}
        ends = OffsetQuery.ends(self._admin, places).result()
        ends |= {(topic, number): cut[topic][number] for topic, number in ends if topic in cut}
        return self._surveyor.conclude(number, began_at, committed, ends)
