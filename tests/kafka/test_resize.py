"""Changing `repartition.partitions` moves the stores behind it, while the app runs."""

import shutil

import pytest

from tests.kafka.counting import Counting
from tests.kafka.resizing import (
    CRASHES,
    counting_in,
    internal_topics,
    replace,
    reported,
    stages,
    wait_for_resizes,
    wait_for_stage,
)
from tests.kafka.steady_input import steady_input

STAGES = ["copying", "following", "stopping", "draining", "vetting", "switched", "tidied"]


def test_a_rollout_moves_a_store_once_every_pod_asks_for_it(app):
    counting = Counting(app, partitions=2, steps=counting_in(2), standbys=1)
    pods = [app.start("pod-0"), app.start("pod-1")]
    with steady_input(counting, keys=60):
        app.wait_until_settled(pods, tasks=4)
        app.define(counting_in(6), standbys=1)
        pods[0] = replace(app, pods[0]).wait_until_ready()
        wait_for_stage(pods[0], "waiting")
        assert reported(pods[0])[0]["changes"] == [
            {"kind": "repartition", "name": "to-counts", "before": 2, "after": 6},
            {"kind": "store", "name": "counts", "before": 2, "after": 6},
        ]
        assert stages(app) == []

        pods[1] = replace(app, pods[1])
        wait_for_resizes(app, 1)
        app.wait_until_settled(pods, tasks=8)
    assert stages(app) == STAGES
    assert internal_topics(app) == {"counts-changelog-1": 6, "to-counts-repartition-1": 6}
    assert reported(pods[0]) == [None]
    assert sum(pod.metric("headrace_resize_copied_rows_total") for pod in pods) >= 60


@pytest.mark.parametrize(("before", "after"), [(3, 2), pytest.param(2, 8, marks=pytest.mark.long)])
def test_a_thread_that_dies_at_each_stage_loses_nothing(app, tmp_path, before, after):
    counting = Counting(app, partitions=2, steps=counting_in(before))
    counting.feed(keys=300)
    instance = app.start()
    counting.check()
    (marks := tmp_path / "marks").mkdir()
    with steady_input(counting):
        app.define(counting_in(after), code=CRASHES)
        instance = replace(app, instance, env={"MARKS": str(marks)})
        wait_for_resizes(app, 1, timeout=180)
    assert {each.name for each in marks.iterdir()} == {"page", *STAGES} - {"tidied"}

    instance.stop()
    shutil.rmtree(instance.state_dir)
    app.start(env={"MARKS": str(marks)})
    counting.feed(keys=300)
    counting.check()
