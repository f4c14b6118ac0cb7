"""Moves every store of a test driver to another number of partitions, by the code that does so on Kafka."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from unittest import mock
from uuid import uuid4

from headrace._compile.graph.key_groups import key_groups
from headrace._compile.graph.nodes import Repartition
from headrace._engine.bequest import Bequest, take_legacies, why_unfit
from headrace._engine.metadata import write_metadata
from headrace._kafka.resizing.marks import inherited_notes
from headrace._serdes.records import Position
from headrace._state.store import Store
from headrace._verbs.moving import obstacle
from headrace.model.report import PartitionChange
from tests.memory_disk import MemoryDisk
from tests.properties.runs import Run

_COUNTS = (1, 2, 3, 4, 6)
_PIPE = Run.pipe


class Blocked(Exception):
    """The driver goes on with the partitions that it had."""


def resizes_among_the_input(may_be_blocked=False):
    """Each run has one after half of its input, and some another soon after."""

    def pipe(run, driver, records, *arguments):
        half = len(records) // 2
        ends = [half, half + 3] if len(records) % 3 == 0 else [half]
        for start, end in zip([0, *ends], ends, strict=False):
            _PIPE(run, driver, records[start:end], *arguments)
            with suppress(*[Blocked] * may_be_blocked):
                resize(driver, _COUNTS[(len(records) + end + run.partitions) % len(_COUNTS)])
        _PIPE(run, driver, records[ends[-1] :], *arguments)

    return mock.patch.object(Run, "pipe", pipe)


def resize(driver, count):
    """All repartition topics get `count` partitions. A source that feeds a store first gets one too."""
    runner = driver._runner
    for store in runner.plan.stores:
        if cause := obstacle(runner.plan, store):
            raise Blocked(cause)
    direct = [min(source.topics) for group in key_groups(runner.plan.graph) for source in group.sources]
    runner._replan(runner.plan.placed(runner.plan.placement.moving(direct)))
    runner.commit()
    old, log = runner.plan, runner.log
    repartitions = old.graph.of_type(Repartition)
    keys = [*(("store", name) for name in old.stores), *(("repartition", node.name) for node in repartitions)]
    generation = 1 + max(old.placement.generations.values(), default=0)
    new = old.placed(replace(old.placement, generations=dict.fromkeys(keys, generation)))

    changelogs = _copied(runner, new, count)
    for node in repartitions:
        before, after = old.repartition_topic(node), new.repartition_topic(node)
        positions = [log.committed[before, number] for number in range(runner._partitions[before])]
        for number, notes in enumerate(inherited_notes(positions, count)):
            log.committed[after, number] = Position(0, write_metadata(notes))
    for changelog, rows in changelogs.items():
        log.send_changes(changelog, [*rows.items()])
    runner._close_tasks()
    runner._partitions.update({new.internal_topic(key): count for key in keys})
    runner._take(new)
    runner._open_tasks(wiped=range(max(runner.layout.widths)))
    assert {runner.layout.partitions[new.changelog_topic(store)] for store in new.stores} <= {count}


class _Changelogs(defaultdict):
    def send_changes(self, changelog, rows):
        self[changelog].update(rows)


def _copied(runner, new, count):
    """By changelog partition, the rows that each new task starts with."""
    changelogs = _Changelogs(dict)
    topic_ids = {new.changelog_topic(store): uuid4().hex for store in new.stores}
    for task in runner.tasks:
        counts = {store: runner._partitions[runner.plan.changelog_topic(store)] for store in task.stores}
        changes = [PartitionChange("store", store, before, count) for store, before in counts.items()]
        bequest = Bequest(new, topic_ids, changes, task.stores, task.partition)
        while bequest.has_rows:
            bequest.copy_page(changelogs)
        bequest.send_legacies(changelogs, is_final=True)
    for name in new.stores:
        for number in range(count):
            rows = changelogs[new.changelog_topic(name), number]
            store = Store(name, MemoryDisk(rows))
            if cause := why_unfit(new, store):
                raise Blocked(cause)
            take_legacies(new, store)
            store.disk.write(store.changes(), {})
    return changelogs
