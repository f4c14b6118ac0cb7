"""An app as a fluid: partitions fill, threads drain those that they hold, and a change of size takes time."""

import bisect
import math
from collections.abc import Sequence

from headrace.model.report import InputReport, TaskReport, ThreadReport
from headrace_operator.autoscale.meter import Reading

TICK = 3
RATE_PER_THREAD = 500
START_SECONDS = 9
"""Until new threads join."""
PAUSE_SECONDS = 6
"""For which a partition that moves is not read."""


class Model:
    def __init__(self, weights: Sequence[float], threads: int) -> None:
        self.now = 0
        self.wanted = threads
        self.shared_limit = math.inf
        """The records a second that a dependency of all threads can take."""
        self._shares = [weight / sum(weights) for weight in weights]
        self._arrived = [0.0]
        """In all, by the end of each tick."""
        self._done = [0.0] * len(weights)
        self._task_busy = [0.0] * len(weights)
        self._held: list[list[int]] = [[] for _ in range(threads)]
        self._place(list(range(len(weights))))
        self._thread_busy = [0.0] * threads
        self._moving: set[int] = set()
        self._change_at = self._paused_until = 0
        self.rate = self.processed = self.busiest = 0.0
        """In the last tick: records a second in and out, and the largest share of it that a thread worked."""

    @property
    def partitions(self) -> int:
        return len(self._shares)

    @property
    def settled(self) -> bool:
        return self.wanted == len(self._held) and not self._moving

    @property
    def lag(self) -> float:
        return self._arrived[-1] - sum(self._done)

    @property
    def seconds_behind(self) -> float:
        return self._age(min(done / share for done, share in zip(self._done, self._shares, strict=True)))

    def resize(self, threads: int) -> None:
        if self.wanted == len(self._held):
            self._change_at = self.now + (START_SECONDS if threads > self.wanted else 0)
        self.wanted = threads

    def advance(self, rate: float) -> None:
        if self.now >= self._paused_until:
            self._moving.clear()
        if self.wanted != len(self._held) and self.now >= self._change_at:
            self._rebalance()
        self.now += TICK
        self._arrived.append(arrived := self._arrived[-1] + rate * TICK)
        waiting = [
            sorted((self._shares[p] * arrived - self._done[p], p) for p in held if p not in self._moving)
            for held in self._held
        ]
        wished = sum(min(RATE_PER_THREAD * TICK, sum(count for count, _ in each)) for each in waiting)
        speed = RATE_PER_THREAD
        if wished > self.shared_limit * TICK:
            speed = min(speed, self.shared_limit / sum(map(bool, waiting)))
        work = [self._work(number, each, speed) for number, each in enumerate(waiting)]
        self.rate, self.processed, self.busiest = rate, sum(work) / TICK, max(work) / speed / TICK

    def _work(self, thread: int, waiting: list[tuple[float, int]], speed: float) -> float:
        """Partitions take equal turns, and those with little to do leave their time to the others."""
        left = speed * TICK
        for position, (count, partition) in enumerate(waiting):
            done = min(count, left / (len(waiting) - position))
            self._done[partition] += done
            self._task_busy[partition] += done / speed
            left -= done
        self._thread_busy[thread] += TICK - left / speed
        return speed * TICK - left

    def _rebalance(self) -> None:
        count = self.wanted
        before = {partition: number for number, held in enumerate(self._held) for partition in held}
        free = [partition for held in self._held[count:] for partition in held]
        self._held = self._held[:count] + [[] for _ in range(count - len(self._held))]
        self._thread_busy = (self._thread_busy + [0.0] * count)[:count]
        self._place(free)
        self._moving.update(p for number, held in enumerate(self._held) for p in held if before[p] != number)
        self._paused_until = self.now + PAUSE_SECONDS

    def _place(self, free: list[int]) -> None:
        """By load. A partition that has a thread moves only to relieve the busiest that could be relieved."""
        shares, held = self._shares, self._held
        loads = [sum(shares[partition] for partition in each) for each in held]
        threads = range(len(held))

        def give(partition: int) -> None:
            idlest = min(threads, key=loads.__getitem__)
            held[idlest].append(partition)
            loads[idlest] += shares[partition]

        for partition in sorted(free, key=shares.__getitem__, reverse=True):
            give(partition)
        while shared := [number for number in threads if len(held[number]) > 1]:
            busiest = max(shared, key=loads.__getitem__)
            gap = loads[busiest] - min(loads)
            partition = min(held[busiest], key=lambda each: abs(shares[each] - gap / 2))
            if shares[partition] > gap - 1e-9:
                return
            held[busiest].remove(partition)
            give(partition)
            loads[busiest] -= shares[partition]

    def _age(self, position: float) -> float:
        """Of the record that arrived after this many others."""
        arrived = self._arrived
        if position >= arrived[-1] - 1e-3:
            return 0
        tick = bisect.bisect_right(arrived, position)
        return self.now - TICK * (tick - (arrived[tick] - position) / (arrived[tick] - arrived[tick - 1]))

    def reading(self) -> Reading | None:
        """What pods would report. The operator takes no reading while threads start or tasks move."""
        if not self.settled:
            return None
        return {
            ("pod", number): ThreadReport(
                number, "running", [*map(self._task, held)], uptime_seconds=self.now, busy_seconds=busy
            )
            for number, (held, busy) in enumerate(zip(self._held, self._thread_busy, strict=True))
        }

    def _task(self, partition: int) -> TaskReport:
        done, share = self._done[partition], self._shares[partition]
        source = InputReport("input", round(done), round(share * self._arrived[-1]), self._age(done / share))
        busy = self._task_busy[partition]
        return TaskReport(f"0_{partition}", "running", None, 0, [source], source.offset, busy)
