import asyncio
import itertools
import time

from headrace_operator.kinds import AppKey
from headrace_operator.work_queue import WorkQueue

FIRST, SECOND = AppKey("shop", "first"), AppKey("shop", "second")


def run_until(done, queue, reconcile, workers=1):
    async def run():
        tasks = [asyncio.create_task(queue.work(reconcile)) for _ in range(workers)]
        await asyncio.wait_for(done.wait(), 10)
        for task in tasks:
            task.cancel()

    asyncio.run(run())


def test_a_burst_of_changes_makes_one_reconcile():
    queue = WorkQueue()
    for key in (FIRST, FIRST, SECOND, FIRST):
        queue.add(key)
    assert len(queue) == 2


def test_a_change_during_a_reconcile_makes_another_after_it_and_not_beside_it():
    queue, done, steps = WorkQueue(), asyncio.Event(), []

    async def reconcile(key):
        steps.append("start")
        if len(steps) == 1:
            queue.add(key)
            for _ in range(10):
                await asyncio.sleep(0)
        else:
            done.set()
        steps.append("end")

    queue.add(FIRST)
    run_until(done, queue, reconcile, workers=2)
    assert steps == ["start", "end", "start", "end"]


def test_failures_back_off_and_a_success_sets_its_own_delay():
    queue, done, times = WorkQueue(first_backoff=0.02), asyncio.Event(), []

    async def reconcile(key):
        times.append(time.monotonic())
        if len(times) <= 3:
            raise ConnectionError
        if len(times) == 4:
            return 0.05
        done.set()
        return None

    queue.add(FIRST)
    run_until(done, queue, reconcile)
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert all(wait >= 0.9 * least for wait, least in zip(waits, [0.02, 0.04, 0.08, 0.05], strict=True))
