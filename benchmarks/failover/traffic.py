"""Steady input for every partition, and a read_committed reader that notes when each answer arrives."""

import contextlib
import random
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from benchmarks.failover.gaps import Tally, longest_gap
from benchmarks.failover.job import Job, Question
from benchmarks.throughput.topics import producer_for
from tests.harness.waiting import GiveUp

Figures = dict[str, Any]

_EXTRA_AT_ONCE = 1000


class Traffic:
    def __init__(self, job: Job, rate: int) -> None:
        self._job = job
        self._tally = Tally()
        self._fed: list[float] = []
        self._arrivals: list[list[float]] = [[] for _ in range(job.output_partitions)]
        self._delays: list[tuple[float, float]] = []
        self._extra: deque[Question] = deque()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(2)
        interval = job.output_partitions / rate
        self._loops = [self._pool.submit(self._feed, interval), self._pool.submit(self._read)]

    @property
    def first_wrong(self) -> str | None:
        return self._tally.wrong[0] if self._tally.wrong else None

    @property
    def has_extra(self) -> bool:
        return bool(self._extra)

    def also_ask(self, questions: Iterable[Question]) -> None:
        """They go out with the steady input, a share at a time."""
        self._extra.extend(questions)

    def has_passed(self, moment: float) -> bool:
        """Whether all input until then has been answered, and every partition has had output since."""
        is_flowing = all(times and times[-1] > moment for times in self._arrivals)
        return is_flowing and self._fed[-1] > moment and self._tally.has_answered(moment)

    def ensure_running(self) -> None:
        for loop in self._loops:
            if loop.done():
                raise GiveUp(f"the traffic stopped: {loop.exception()!r}")

    def figures(self, start: float, end: float) -> Figures:
        """Call it once the traffic has passed `end`."""
        gap = longest_gap([list(times) for times in self._arrivals], start, end)
        delays = (arrived - asked for asked, arrived in list(self._delays) if start <= asked <= end)
        return {
            "gap_s": round(gap.seconds, 2),
            "gap_began_s": round(gap.since - start, 2),
            # A task that limps leaves no gap, but its answers are late.
            "longest_delay_s": round(max(delays, default=0), 2),
            # If this is long too, the whole machine stalled.
            "input_gap_s": round(longest_gap([list(self._fed)], start, end).seconds, 2),
            "exact": self.first_wrong is None,
            **({"first_wrong": self.first_wrong} if self.first_wrong else {}),
        }

    def close(self) -> None:
        self._stopping.set()
        self._pool.shutdown()

    def _feed(self, interval: float) -> None:
        producer, chance = producer_for(self._job.kafka), random.Random(2)
        steady = [self._job.questions(partition, chance) for partition in range(len(self._arrivals))]
        due = time.monotonic()
        while not self._stopping.wait(due - time.monotonic()):
            now = time.monotonic()
            extra = [self._extra.popleft() for _ in range(min(len(self._extra), _EXTRA_AT_ONCE))]
            for key, value, checksum in (*map(next, steady), *extra):
                self._tally.ask(key, checksum, now)
                producer.produce(self._job.input, value, key)
            producer.poll(0)
            self._fed.append(now)
            due += interval
        producer.flush()

    def _read(self) -> None:
        settings = {
            "bootstrap.servers": self._job.kafka.bootstrap_servers,
            "group.id": "reader",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
        }
        with contextlib.closing(Consumer(settings)) as reader:
            partitions = range(len(self._arrivals))
            reader.assign([TopicPartition(self._job.output, n, OFFSET_BEGINNING) for n in partitions])
            while not self._stopping.is_set():
                # consume() would hold a record back until its timeout.
                if (message := reader.poll(0.1)) is None:
                    continue
                if message.error():
                    raise KafkaException(message.error())
                now = time.monotonic()
                if (asked := self._tally.answer(message.key(), message.value())) is not None:
                    self._delays.append((asked, now))
                self._arrivals[message.partition()].append(now)
