"""Values through real changelogs and repartition topics, and in the state that the release stored."""

import json

SUMS = """
    - table: {topic: $input, store: rows}
    - groupBy: value.group
    - aggregate: {store: sums, fields: {total: sum(value.level), mean: avg(value.level)}}
    - to: {topic: $output}
"""
DIGITS = """
    - stream: {topic: $input}
    - groupBy: value.group
    - aggregate: {store: rows, fields: {first: first(value.level), most: max(value.level)}}
    - to: {topic: $output}
"""


def levels(group, **rows):
    return [
        (key.encode(), json.dumps({"group": group, "level": level}).encode()) for key, level in rows.items()
    ]


def test_sums_that_the_release_stored_go_on_exactly(app):
    app.define(SUMS).create_topics(input=2, output=1)
    app.produce("input", [*levels("floats", a=1.5, b=0.5), *levels("ints", c=1, d=3)])
    released = app.start(released=True)
    app.wait_for_table({"floats": {"total": 2, "mean": 1}, "ints": {"total": 4, "mean": 2}})
    released.stop()

    upgraded = app.start()
    app.produce("input", [*levels("floats", b=9.9e37), *levels("ints", d=9.9e37)])
    app.wait_for_table({group: {"total": 9.9e37, "mean": 9.9e37 / 2} for group in ("floats", "ints")})
    upgraded.stop()

    app.start(state="empty")
    app.produce("input", [*levels("floats", b=2.5), *levels("ints", d=5)])
    app.wait_for_table({"floats": {"total": 4, "mean": 2}, "ints": {"total": 6, "mean": 3}})


def test_digits_come_back_from_a_changelog(app):
    def last_written():
        return [message.value() for message in app.read()][-1:]

    app.define(DIGITS).create_topics(input=1, output=1)
    app.produce("input", [(b"k", b'{"group":"g","level":14.7600}')])
    instance = app.start()
    instance.wait_until("the first result", last_written)
    instance.stop()

    app.produce("input", [(b"k", b'{"group":"g","level":12345678901234567.89}')])
    app.start(state="empty").wait_until("the second result", lambda: len(app.read()) == 2)
    assert last_written() == [b'{"first":14.7600,"most":12345678901234567.89}']


def test_a_large_row_stops_the_app_until_the_limit_is_raised(app):
    steps = """
        - stream: {topic: $input}
        - groupBy: key
        - aggregate: {store: big, init: b'', add: acc + __import__('os').urandom(value)}
        - mapValues: len(value)
        - to: {topic: $output}
    """
    app.define(steps).create_topics(input=1, output=1)
    app.produce("input", [(b"k", b"3000000")])
    instance = app.start()
    message = instance.wait_for_problem("RecordFailed")
    assert "the key 'k' in the store big" in message
    assert "maxRecordSize" in message
    instance.stop()

    instance = app.define(steps, maxRecordSize="5Mi").start()
    app.wait_for_table({"k": 3_000_000})
    instance.stop()

    app.produce("input", [(b"k", b"1")])
    app.start(state="empty")
    app.wait_for_table({"k": 3_000_001})
