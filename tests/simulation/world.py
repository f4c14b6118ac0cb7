"""A clock and a network that a seed decides."""

import heapq
import random
from dataclasses import dataclass

FAILOVER_S = 2.0


class Violation(AssertionError):
    pass


@dataclass(frozen=True)
class Weather:
    """Each is a chance: for a message, or for a point at which a process waits."""

    loss: float = 0
    long_delay: float = 0
    pause: float = 0
    holding_back: float = 0


class World:
    def __init__(self, seed, trace=None):
        self.random = random.Random(seed)
        self.now = 0.0
        self.weather = Weather()
        self._trace = trace
        self._due = []
        self._count = 0

    def after(self, seconds, action, *arguments):
        self._count += 1
        heapq.heappush(self._due, (self.now + seconds, self._count, action, arguments))

    def run_until(self, time):
        due = self._due
        while due and due[0][0] <= time:
            self.now, _, action, arguments = heapq.heappop(due)
            action(*arguments)
        self.now = time

    def delay(self):
        draw = self.random.random
        return draw() * 2 * FAILOVER_S if draw() < self.weather.long_delay else 0.001 + draw() * 0.03

    def send(self, action, *arguments):
        """Messages overtake each other. Returns False if this one is lost."""
        if self.random.random() < self.weather.loss:
            return False
        self.after(self.delay(), action, *arguments)
        return True

    def note(self, who, what):
        if self._trace is not None:
            self._trace(f"{self.now:8.3f} {who}: {what}")
