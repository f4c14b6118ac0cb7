"""An edit of the steps after a global table leaves no row of the old shape in a thread's files."""

import pytest

from tests.kafka.json_records import send
from tests.kafka.mishaps import leave

STEPS = """
    - globalTable: {topic: $prices, store: prices}
    - {name: prices, %s}
    - stream: {topic: $sales}
    - join: {with: prices, type: left, foreignKey: value, value: "[right]"}
    - to: {topic: $output}
"""


@pytest.mark.long
def test_kept_files_serve_only_the_shape_that_wrote_them(app):
    app.define(STEPS % "filter: key").create_topics(prices=2, sales=1, output=1)
    send(app, "prices", [(str(number), number) for number in range(100)])

    def run(step, expected, code=None):
        """Returns whether the table was loaded again."""
        instance = app.define(STEPS % step, code=code).start()
        send(app, "sales", [(f"run{len(app.instances)}", 7)])
        found = instance.wait_until("the result", lambda: app.table().get(f"run{len(app.instances)}"))
        assert found == [expected]
        leave(instance)
        return "Restoring prices" in instance.log()

    assert run("filter: value > 50", None)
    assert run("selectKey: value - 1", 8)
    assert not run("selectKey: value - 1", 8)
    assert run("mapValues: value * RATE", 14, code="RATE = 2")
    assert run("mapValues: value * RATE", 21, code="RATE = 3")
