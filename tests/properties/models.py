"""Batch answers by brute force. This imports nothing from the runtime."""

from collections import defaultdict


def _sums(records):
    amounts = _amounts(records)
    average = sum(amounts) / len(amounts) if amounts else None
    return {"rows": len(records), "count": len(amounts), "sum": sum(amounts), "avg": average}


def _fields(records):
    amounts, times = _amounts(records), [record.timestamp for record in records]
    extremes = {"min": min(amounts, default=None), "max": max(amounts, default=None)}
    return _sums(records) | extremes | {"first": min(times), "last": max(times)}


def _amounts(records):
    return [record.value["amount"] for record in records if record.value["amount"] is not None]


FOLDS = {
    "count": len,
    "sums": _sums,
    "fields": _fields,
    "reduce": lambda records: max(records, key=lambda record: record.value["id"]).value,
    "ids": lambda records: sorted(record.value["id"] for record in records),
}


def with_values(records):
    return [record for record in records if record.value is not None]


def groups(records, by):
    """By "key" or by a field. Records with no value or no group are left out."""
    found = defaultdict(list)
    for record in with_values(records):
        group = record.key if by == "key" else record.value[by]
        if group is not None:
            found[group].append(record)
    return dict(found)


def folded(grouped, fold):
    return {key: FOLDS[fold](members) for key, members in grouped.items()}


def rows(records, topic="left"):
    """The records that a table of the topic ends up with, by key."""
    last = {record.key: record for record in records if record.topic == topic and record.key is not None}
    return {key: record for key, record in last.items() if record.value is not None}


def windows(grouped, window):
    """By (key, start, end), the records in each window."""
    return {
        (key, start, end): [record for record in members if start <= record.timestamp <= last]
        for key, members in grouped.items()
        for start, end, last in spans(sorted(record.timestamp for record in members), window)
    }


def spans(times, window):
    """Each window's start, end and last millisecond."""
    if window["type"] == "session":
        gap = window["gap"]
        starts = {time for time in times if not any(time - gap <= other < time for other in times)}
        ends = {time for time in times if not any(time < other <= time + gap for other in times)}
        return [(start, end, end) for start, end in zip(sorted(starts), sorted(ends), strict=True)]
    size = window["size"]
    if window["type"] == "sliding":
        starts = {start for time in times for start in (max(0, time - size), time + 1)}
        found = {(start, start + size, start + size) for start in starts}
    else:
        starts = {start for time in times for start in range(max(0, time - size), time + 1)}
        advance = window.get("advance", size)
        found = {(start, start + size, start + size - 1) for start in starts if start % advance == 0}
    return [span for span in sorted(found) if any(span[0] <= time <= span[2] for time in times)]


def closing_time(end, window):
    """The first watermark at which no record that is on time can change the window."""
    return end + {"session": window.get("gap", 0) + 1, "sliding": 1}.get(window["type"], 0)


def pair(left, right):
    """What the tests' joins make of two records, of which one may be None."""
    return [record and record.value["id"] for record in (left, right)]


def joined_rows(left, right, kind):
    keys = {"inner": left.keys() & right.keys(), "left": left.keys(), "outer": left.keys() | right.keys()}
    return {key: (left.get(key), right.get(key)) for key in keys[kind]}


def joined_streams(left, right, kind, before, after):
    """The pairs of records that match, and those of a record and None."""
    pairs = [
        (one, other)
        for one in left
        for other in right
        if one.key is not None
        and one.key == other.key
        and -before <= other.timestamp - one.timestamp <= after
    ]
    matched = [record for match in pairs for record in match]
    lone_left = [(record, None) for record in left if record not in matched and kind != "inner"]
    lone_right = [(None, record) for record in right if record not in matched and kind == "outer"]
    return pairs + lone_left + lone_right


def folded_windows(records, window, by, name):
    return folded(windows(groups(records, by), window), name)


def side(records, topic, rekeyed=False):
    found = [record for record in with_values(records) if record.topic == topic]
    return [record._replace(key=record.value["group"]) for record in found] if rekeyed else found


def as_written(pairs):
    return sorted(
        [
            ((one or other).key, pair(one, other), max(each.timestamp for each in (one, other) if each))
            for one, other in pairs
        ],
        key=repr,
    )


def as_table(rows):
    return {key: pair(*both) for key, both in rows.items()}
