import random
from functools import partial

import pytest

from headrace._state.journal import undo
from headrace._state.store import Store
from headrace._state.timeline import Timeline
from tests.memory_disk import MemoryDisk


@pytest.mark.parametrize("seed", range(20))
def test_rows_fall_due_in_order_whatever_is_put_deleted_committed_or_undone(seed):
    chance, model, now = random.Random(seed), {}, 0
    store = Store("s", MemoryDisk({}))
    store.journal = journal = []
    timeline = Timeline(store, b"T", store.put)
    for step in range(600):
        before = model.copy()
        for _ in range(chance.randrange(4)):
            time = now + chance.choice([chance.randrange(-3, 20), chance.randrange(100, 120)])
            place, value = (time, bytes([chance.randrange(3)])), chance.choice([step, step, step, None])
            timeline.put(*place, value)
            model[place] = value
        now += chance.randrange(3)
        due = sorted(
            (*place, value) for place, value in model.items() if place[0] < now and value is not None
        )
        assert list(iter(partial(timeline.take_first, now), None)) == due
        model = {place: value for place, value in model.items() if place[0] >= now}
        if chance.random() < 0.1:
            undo(journal)
            model = before
        journal.clear()
        if chance.random() < 0.05:
            store.changes()
            store.persist({})
            store.shrink(0.5)
