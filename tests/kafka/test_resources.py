import re
import shutil
import sys
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.harness.processes import run
from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS, Counting

MIB = 1 << 20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_repartition_topics_are_purged_once_consumed(app):
    counting = Counting(app, 1, COUNT_STEPS.replace("groupBy: key", "groupBy: key + ''"))
    counting.feed()
    app.start()
    counting.check()

    def start():
        asked = {TopicPartition(app.topic("counts-repartition"), 0): OffsetSpec.earliest()}
        (answer,) = app.kafka.admin.list_offsets(asked).values()
        return answer.result().offset

    wait_for("the purge", lambda: start() >= 20)


@on_linux
def test_one_pod_that_takes_over_every_task_stays_within_its_memory(app):
    limit, keys, padding = 320 * MIB, 120_000, "x" * 1000
    steps = f"""
        - stream: {{topic: $input}}
        - groupBy: key
        - aggregate:
            store: s
            init: "{{'n': 0}}"
            add: "{{'n': acc.n + 1, 'pad': key + '{padding}', 'list': [key] * 20}}"
        - mapValues: value.n
        - to: {{topic: $output}}
    """
    counting = Counting(app, 32, steps, resources={"limits": {"memory": "320Mi"}}, commitInterval="5s")
    stays, leaves = app.start("pod-0"), app.start("pod-1")
    app.wait_until_settled([stays, leaves], tasks=32)
    counting.feed(keys)
    stays.wait_until("half of the rows", lambda: stays.metric("headrace_records_consumed_total") > keys / 3)
    leaves.set_threads(0)
    counting.feed(keys)
    app.wait_until_settled([stays], tasks=32)
    stays.wait_until_drained()
    app.wait_for_table(counting.expected)

    peaks = [
        re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0] for pid in stays.pids()
    ]
    print("Peak KiB of each process:", peaks)
    assert sum(map(int, peaks)) * 1024 < limit
    assert stays.metric("headrace_thread_restarts_total") == 0


@on_linux
def test_a_full_disk_loses_nothing_and_heals_unaided(app, tmp_path):
    unshare = ["unshare", "--mount", "--map-root-user"]
    if run(*unshare, "true", check=False).returncode:
        pytest.skip("needs a mount namespace")
    counting = Counting(app, 1)
    small = tmp_path / "state-pod-0"
    small.mkdir()
    instance = app.start(
        wrapper=[*unshare, "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"', small]
    )
    counting.feed()
    counting.check()

    filler = Path(f"/proc/{instance.server.pid}/root{small}/filler")
    assert shutil.disk_usage(filler.parent).total == 8 * MIB

    def fill():
        with filler.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
            for _ in range(8 * MIB // 4096):
                file.write(bytes(4096))

    def failed():
        fill()
        counting.feed(keys=500)
        return [thread["problem"] for thread in instance.status()["threads"] if thread["problem"]]

    assert instance.wait_until("a problem", failed)[0]["reason"] == "DiskFailed"
    filler.unlink()
    counting.feed(keys=500)
    counting.check()
    instance.wait_until_ready()


def test_slow_records_behind_cheap_ones_do_not_hold_up_commits(app):
    cheap, slow = 42_000, 4000
    app.define(
        """
        - stream: {topic: $input, value: string}
        - filter: value == "slow"
        - peek: time.sleep(0.01)
        - to: {topic: $output}
        """,
        code="import time",
    )
    app.create_topics(input=1, output=1)
    app.produce("input", [(b"k", b"cheap")] * cheap + [(b"k", b"slow")] * slow)
    instance = app.start()

    def committed():
        return app.kafka.end_offsets(app.topic("output"), "read_committed")[0]

    assert wait_for("the first commit", committed) < slow / 4
    wait_for("later commits", lambda: committed() > 300)
    assert instance.metric("headrace_aborts_total") == 0
