"""An app as a fluid: partitions fill, threads drain those that they hold, and a change of size takes time."""

import bisect
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from benchmarks.simulation.nodes import IDEAL, Node
from headrace.model.report import InputReport, TaskReport, ThreadReport
from headrace_operator.autoscale.meter import Reading

TICK = 1
"""Also the commit interval."""
RATE_PER_THREAD = 500
"""On an ideal node."""
START_SECONDS = 3
"""Until new threads join."""
PAUSE_SECONDS = 1
"""For which a partition that moves is not read."""
# The spreads were measured over spans of this length.
_SAME_COSTS_FOR = 4


@dataclass
class _Totals:
    busy_seconds: float = 0
    commits: float = 0
    commit_wait_seconds: float = 0
    cpu_wait_seconds: float = 0


class Model:
    def __init__(self, weights: Sequence[float], threads: int, node: Node = IDEAL, seed: int = 0) -> None:
        self.node = node
        self.tells_waits_apart = True
        """Whether threads report more than their busy time."""
        self.cores = math.inf
        """With a number, work is computing, and threads share that many."""
        self._chance = random.Random(seed)
        self._costs = (0.0, 0.0, 0.0)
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
        self._totals = [_Totals() for _ in range(threads)]
        self._cpu_seconds = 0.0
        self._moving: set[int] = set()
        self._change_at = self._paused_until = 0

    @property
    def settled(self) -> bool:
        return self.wanted == len(self._held) and not self._moving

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
        if (self.now - TICK) % _SAME_COSTS_FOR == 0:
            costs = (self.node.work, self.node.cpu_wait, self.node.commit)
            self._costs = tuple(each.draw(len(self._held), self._chance) for each in costs)
        work, wait, commit = self._costs
        room = TICK * TICK / (TICK + commit)
        wished = [min(room / (work + wait), sum(count for count, _ in each)) for each in waiting]
        active = sum(map(bool, waiting))
        if sum(wished) * work > self.cores * TICK:
            wait = max(wait, work * (active * room / TICK / self.cores - 1))
        if sum(wished) > self.shared_limit * TICK:
            work = max(work, active * room / TICK / self.shared_limit - wait)
        done = [self._work(each, room, work + wait) for each in waiting]
        for totals, records in zip(self._totals, done, strict=True):
            processing = records * (work + wait)
            commits = min(1, (TICK - processing) / commit) if records and commit else 0
            totals.busy_seconds += processing + commits * commit
            totals.commits += commits
            totals.commit_wait_seconds += commits * commit
            totals.cpu_wait_seconds += records * wait
        self._cpu_seconds += sum(done) * work * (self.cores < math.inf)

    def _work(self, waiting: list[tuple[float, int]], seconds: float, cost: float) -> float:
        """Partitions take equal turns, and those with little to do leave their time to the others."""
        left = most = seconds / cost
        for position, (count, partition) in enumerate(waiting):
            done = min(count, left / (len(waiting) - position))
            self._done[partition] += done
            self._task_busy[partition] += done * cost
            left -= done
        return most - left

    def _rebalance(self) -> None:
        count = self.wanted
        before = {partition: number for number, held in enumerate(self._held) for partition in held}
        free = [partition for held in self._held[count:] for partition in held]
        self._held = self._held[:count] + [[] for _ in range(count - len(self._held))]
        self._totals = (self._totals + [_Totals() for _ in range(count)])[:count]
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
        return {("pod", number): self._thread(number) for number in range(len(self._held))}

    def _thread(self, number: int) -> ThreadReport:
        totals = self._totals[number]
        told = asdict(totals) | {"commits": round(totals.commits)} if self.tells_waits_apart else {}
        return ThreadReport(
            number,
            "running",
            [*map(self._task, self._held[number])],
            uptime_seconds=self.now,
            cpu_seconds=self._cpu_seconds / len(self._held),
            **told | {"busy_seconds": totals.busy_seconds},
        )

    def _task(self, partition: int) -> TaskReport:
        done, share = self._done[partition], self._shares[partition]
        source = InputReport("input", round(done), round(share * self._arrived[-1]), self._age(done / share))
        busy = self._task_busy[partition]
        return TaskReport(f"0_{partition}", "running", None, 0, [source], source.offset, busy)
