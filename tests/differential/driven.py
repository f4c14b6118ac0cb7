"""Runs a case on the test driver, plainly and as Kafka might deliver it, and shrinks a disagreement."""

import random
from collections import Counter

from headrace import Windowed
from headrace.testing import TestDriver
from tests.differential.cases import CODE, differences
from tests.differential.inputs import MOST_PARTITIONS, PAUSE, START
from tests.samples import manifest


def plain_answers(case):
    with TestDriver(manifest(case.topology, code=CODE), wall_clock=START) as driver:
        for record in case.records:
            driver.pipe(record.topic, record.key, record.value, record.timestamp)
        return _answers(case, driver)


def shuffled_answers(case, seed):
    """The seed also decides the partition count, the crashes, and whether the wall clock sees the pauses."""
    choose = random.Random(seed)
    partitions, crashes = choose.randint(1, MOST_PARTITIONS), choose.choice((0, 0, 0.02))
    pauses, optimize = choose.random() < 0.5, choose.random() < 0.8
    app = manifest(case.topology, code=CODE, optimize=optimize)
    with TestDriver(app, partitions=partitions, shuffle=seed, wall_clock=START) as driver:
        for burst in (*case.bursts[:-1], case.bursts[-1] + case.ending):
            for record in burst:
                partition = record.partition(case.topics[record.topic], partitions)
                driver.pipe(record.topic, record.key, record.value, record.timestamp, partition=partition)
                if choose.random() < crashes:
                    driver.crash(lose_state=choose.random() < 0.5)
            if pauses:
                driver.advance_wall_clock(f"{PAUSE}ms")
        # An idle partition's last windows close only as the wall clock passes them.
        for _ in range(2):
            driver.advance_wall_clock("1m")
        return _answers(case, driver)


def disagreement(case, seeds):
    """That of the first seed that has one, or None."""
    expected = plain_answers(case)
    for seed in seeds:
        try:
            found = differences(expected, shuffled_answers(case, seed))
        except Exception as error:
            found = {"error": repr(error)}
        if found:
            return {"shuffle": seed, **found}
    return None


def shrunk(case, seeds):
    """The fewest steps, and then the fewest records, that still disagree for one of the seeds."""
    parts = sorted((case.writing([name]) for name in case.shapes), key=lambda part: len(part.steps))
    case = next((part for part in parts if disagreement(part, seeds)), case)
    size = len(case.records)
    while size := size // 2:
        records = [record for burst in case.bursts for record in burst]
        for start in range(0, len(records), size):
            dropped = records[start : start + size]
            smaller = case.keeping(lambda record, dropped=dropped: record not in dropped)
            if found := disagreement(smaller, seeds):
                case, seeds = smaller, [found["shuffle"], *(s for s in seeds if s != found["shuffle"])]
    return case, disagreement(case, seeds)


def _answers(case, driver) -> dict[str, Counter]:
    return {
        name: case.answer(name, [(_as_json(r.key), r.value, r.timestamp) for r in driver.read(name)])
        for name in case.written
    }


def _as_json(key):
    if isinstance(key, Windowed):
        return {"key": _as_json(key.key), "start": key.start, "end": key.end}
    return dict(key) if isinstance(key, tuple) else key
