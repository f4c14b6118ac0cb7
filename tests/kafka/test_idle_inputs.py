import contextlib
import re
import time

from tests.harness.kafka import KafkaCluster
from tests.kafka.apps import App
from tests.kafka.counting import transactional_producer
from tests.kafka.json_records import KEY_OF_PARTITION, eventually, send, windows

HOUR = 3_600_000
PIPELINE = """
    - stream: {topic: $NAME, watermark: {delay: 0s, idleAfter: 500ms}}
    - groupBy: value
    - window: {type: tumbling, size: 3s}
    - count: {store: NAME, outputMode: append}
    - to: {topic: $NAME-out}
"""
WATCHER = """
import sys
import headrace

class Watcher(headrace.Processor):
    def init(self, context):
        show = lambda _: print(f"watermark {context.stream_time}.", file=sys.stderr, flush=True)
        context.schedule("100ms", show, clock="wall_clock")

    def process(self, record):
        print(f"read at {self.context.wall_clock}.", file=sys.stderr, flush=True)
"""


def test_silence_closes_a_window_once_but_a_partition_with_lag_is_not_silent(app):
    app.define("".join(PIPELINE.replace("NAME", name) for name in ("quiet", "lagging")))
    app.create_topics(quiet=3, lagging=3)
    send(app, "quiet", [("key", "a", timestamp) for timestamp in (1, 2, 3)])
    send(app, "lagging", [(KEY_OF_PARTITION[1], "ahead", HOUR)])
    # A record in an open transaction is lag that the app cannot yet read.
    producer = transactional_producer(app.kafka, app.id)
    producer.produce(app.topic("lagging"), '"behind"', timestamp=1, partition=0)
    producer.flush(30)
    app.start()

    # By the time that this window closes, idleAfter has passed six times over.
    eventually(lambda: windows(app, "quiet-out"), [("a", 0, 3)])
    assert windows(app, "lagging-out") == []

    producer.commit_transaction(30)
    eventually(lambda: windows(app, "lagging-out"), [("ahead", HOUR, 1), ("behind", 0, 1)])
    assert windows(app, "quiet-out") == [("a", 0, 3)]


def test_a_watermark_stands_still_while_the_broker_is_away(tmp_path):
    with KafkaCluster() as kafka, contextlib.closing(App(kafka, tmp_path)) as app:
        steps = """
            - stream: {topic: $input, watermark: {delay: 0s, idleAfter: 200ms}}
            - process: {processor: Watcher}
        """
        app.define(steps, code=WATCHER).create_topics(input=1)
        send(app, "input", [("key", "value", 1)])
        instance = app.start()

        def watermarks():
            return re.findall(r"watermark (\d+)\.", instance.log())

        instance.wait_until("the watermark to follow the clock", lambda: len(set(watermarks())) > 3)
        instance.wait_until_drained()
        kafka.kill_broker(0)
        killed_at = time.time() * 1000
        instance.wait_until("an unknown lag", lambda: instance.tasks()[0]["lag"] is None)
        seen = len(watermarks())
        instance.wait_until("five times idleAfter", lambda: len(watermarks()) > seen + 10)
        read_at = int(re.findall(r"read at (\d+)", instance.log())[0])
        assert int(watermarks()[-1]) <= 1 + killed_at - read_at
