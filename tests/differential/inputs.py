"""Random input for a pipeline's topics."""

import json

from tests.differential.cases import Record

START = 1_600_000_000_000
DISORDER = 2000
"""No record is further than this behind one that was written before it."""
PAUSE = 600_000
END = START + 100_000_000
MOST_PARTITIONS = 4
_BURSTS = 3


def random_bursts(choose, topics, family, disordered):
    """Global tables come first. No two records have the same time, and only streams are out of order."""
    live = [name for name, topic in topics.items() if topic.verb != "globalTable"]
    loaded = [name for name in topics if name not in live for _ in range(8)]
    bursts, now, used = [], START, set()
    for _ in range(_BURSTS):
        # A topic may be silent for a whole burst.
        weights = [choose.choice((0.01, 1, 1, 3)) for _ in live]
        bursts.append([])
        for name in loaded + choose.choices(live, weights, k=choose.randint(3, 12) * len(live)):
            topic = topics[name]
            time = now = now + choose.choice((1, 100, 250, 500, 1000, 2500))
            if disordered and topic.verb == "stream":
                time -= choose.choice((0, 0, DISORDER, choose.randrange(DISORDER)))
            while time in used:
                time += 1
            now = max(now, time)
            used.add(time)
            is_null = choose.random() < (0.04 if topic.verb == "stream" else 0.2)
            value = None if is_null else {"n": choose.randrange(1000), "t": time}
            bursts[-1].append(Record(name, _key(choose, topic, family), value, time, choose.randrange(12)))
        loaded, now = [], now + PAUSE
    return bursts


def ending(names, idles):
    """Where partitions go idle, one record ends a topic's time. Otherwise each partition needs its own."""
    lots = range(1 if idles else MOST_PARTITIONS)
    return [Record(name, None, {"n": -1, "t": END}, END, lot) for name in names for lot in lots]


def _key(choose, topic, family):
    if topic.verb == "stream" and choose.random() < 0.05:
        return None
    number = choose.randrange(5)
    # A global table has no regard to time, so a key's rows must be in one partition.
    mixes = topic.verb != "globalTable" and topic.partitioner != "murmur2"
    if family == "pair":
        key = dict([("shop", "a"), ("id", number)][:: choose.choice((1, -1)) if mixes else 1])
        return json.dumps(key) if topic.key_serde == "string" else key
    spellings = {"string": [str], "long": [int], "json": [int, float, str] if mixes else [int]}
    return choose.choice(spellings[topic.key_serde])(number)
