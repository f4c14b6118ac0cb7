"""What records and commits cost, as `make bench-autoscale` reports them under `costs_by_threads`."""

import math
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """In milliseconds: a line through the means of two sizes, level beyond them, with log-normal noise."""

    alone: float = 0
    shared: float = 0
    at_threads: int = 2
    spread: float = 0

    def draw(self, threads: int, chance: random.Random) -> float:
        """In seconds."""
        mean = self.alone + (self.shared - self.alone) * min(1, (threads - 1) / (self.at_threads - 1))
        sigma = math.sqrt(math.log(1 + self.spread**2))
        return mean / 1000 * chance.lognormvariate(-(sigma**2) / 2, sigma)


@dataclass(frozen=True)
class Node:
    work: Cost
    cpu_wait: Cost = Cost()
    """Both for each record."""
    commit: Cost = Cost()


IDEAL = Node(Cost(2, 2))
# On 2 cores of an AMD EPYC, beside no, one and four processes that spin.
NODES = {
    "quiet": Node(Cost(2.191, 2.193, 4, 0.04), Cost(0.036, 0.044, 4, 0.22), Cost(43, 31, 4, 0.17)),
    "busy": Node(Cost(2.164, 2.192, 6, 0.04), Cost(0.093, 0.161, 6, 0.21), Cost(82, 69, 6, 0.43)),
    "overloaded": Node(Cost(2.110, 2.152, 12, 0.03), Cost(0.291, 0.457, 12, 0.22), Cost(512, 706, 12, 0.25)),
}
