"""The topics of an app that counts by key behind two repartitions. It also judges each commit.

Slots have one owner here. The other schedules show that the real threads see to that.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from headrace._compile.evolution.resizes import Resizes
from headrace._kafka.resizing.rules import Mark
from tests.simulation.world import Violation

SOURCE, HOP, KEYS = "source", "hop", 12
NARROW = 2
"""The partitions of the source, and of the repartition topic that is never resized."""
STORE = ("store", "counts")


def counted(generation):
    """The repartition topic that feeds the store."""
    return f"counted-{generation}"


@dataclass
class Transaction:
    place: tuple[str, int]
    mark: Mark = field(default_factory=Mark)
    records: list = field(default_factory=list)
    """Each a place and a record, which is a key and its number among that key's records."""
    rows: list = field(default_factory=list)
    """Each a generation, a partition, a key and a count."""
    results: list = field(default_factory=list)
    """Each a key, its count, and the number of the record, if a record caused it."""
    copied_to: tuple[int, int] | None = None


class Log:
    def __init__(self, world, partitions):
        self.steps = []
        self.topics = defaultdict(list)
        self.marks = defaultdict(Mark)
        self.stores = defaultdict(dict)
        self.copied_to = {}
        self.sent, self.seen = Counter(), Counter()
        self.owners = {}
        self.after_append = lambda step: None
        self.reached = Counter()
        self._resizes = Resizes()
        self._first_count = partitions
        self._world = world
        self._counts = Counter()

    def resizes(self):
        return self._resizes

    def count_of(self, resizes):
        return resizes.homes[STORE].partitions if resizes.homes else self._first_count

    def feed(self, key):
        self.sent[key] += 1
        self.topics[SOURCE, key % NARROW].append((key, self.sent[key]))

    def append(self, step):
        self._world.note("lineage", step)
        self.steps.append(step)
        before, self._resizes = self._resizes, self._resizes.after(step)
        if self._resizes is not before:
            self.reached[step.why or step.stage] += 1
            self.after_append(step)

    def delete(self, generation):
        for place in [place for place in self.stores if place[0] == generation]:
            del self.stores[place]

    def commit(self, owner, work):
        if self.owners.get(work.place[1]) is not owner:
            return False
        for key, count, number in work.results:
            if count != self._counts[key] + 1 or number not in (None, self.seen[key] + 1):
                raise Violation(
                    f"a wrong count: key {key} had {self._counts[key]} after record {self.seen[key]}, and "
                    f"{work.place} made that {count} at record {number}"
                )
            self._counts[key], self.seen[key] = count, number or self.seen[key]
        for place, record in work.records:
            self.topics[place].append(record)
        for generation, partition, key, count in work.rows:
            self.stores[generation, partition][key] = count
        if work.copied_to is not None:
            self.copied_to[work.place] = work.copied_to
        self.marks[work.place] = work.mark
        return True
