import random

from tests.kafka.json_records import eventually, send

HOUR = 3_600_000
KEYS, VALUE_BYTES = 10_000, 2000


def test_restored_windows_leave_the_changelog_and_the_disk_when_they_close(app):
    app.define("""
        - stream: {topic: $input}
        - groupBy: key
        - window: {type: tumbling, size: 1h, grace: 0s}
        - reduce: {store: hours, add: value, outputMode: append}
        - mapValues: len(value)
        - to: {topic: $output}
    """).create_topics(input=1, output=1)
    noise = random.Random(1)
    send(app, "input", [(str(key), noise.randbytes(VALUE_BYTES // 2).hex(), 1) for key in range(KEYS)])
    first = app.start()
    first.wait_until_drained()
    first.stop()

    second = app.start(state="empty").wait_until_ready()

    def bytes_on_disk():
        return sum(file.stat().st_size for file in second.state_dir.rglob("*") if file.is_file())

    full = bytes_on_disk()
    assert full > KEYS * VALUE_BYTES / 2
    send(app, "input", [("next", "", HOUR)])

    eventually(lambda: [message.value() for message in app.read()], [b"%d" % VALUE_BYTES] * KEYS)
    rows = {message.key(): message.value() for message in app.read("hours-changelog")}
    # The next hour's window, and the store's own rows: its time, and how it spells numbers.
    assert sorted(key[:1] for key, value in rows.items() if value is not None) == [b"W", b"\xff", b"\xff"]
    second.wait_until("the disk to be freed", lambda: bytes_on_disk() < full / 10, timeout=20)
