"""Small topologies that end in a sink, and batches to give to one directly."""

from headrace import Record, SinkBatch, Topology
from headrace.testing import TestDriver


def sinking(target, *, table=False, change=None, **options):
    """A driver that writes the topic `in` to `target`, which holds the arguments of `sink`."""
    topology = Topology()
    source = topology.table("in", store="rows") if table else topology.stream("in")
    (source.map_values(change) if change else source).sink(store="out", **target)
    return TestDriver(topology, **options)


def letters(driver):
    """The key and the cause of each new record of the topic `dead`."""
    return [(each.key and each.key.decode(), each.headers["headrace.cause"]) for each in driver.read("dead")]


def batch_of(start, end, source="topic/id/0"):
    """Each record's value holds its offset as `n`."""

    def read():
        return (Record(str(n), {"n": n}, 0, {}, "topic", 0, n) for n in range(start, end))

    return SinkBatch(source, start, end, end - start, read)
