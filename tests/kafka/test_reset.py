import signal

import pytest

from tests.harness.waiting import wait_for
from tests.kafka.mishaps import reset

STEPS = """
    - globalTable: {topic: $names, store: names, value: %s}
      name: names
    - stream: {topic: $input, value: string}
    - groupBy: value
    - count: {store: %s}
    - toStream: {}
    - join: {with: names, type: left, value: "[left, right]"}
    - to: {topic: $output}
"""


def internal_topics(app):
    topics = app.kafka.admin.list_topics(timeout=10).topics
    own = {topic.removeprefix(f"{app.id}-") for topic in topics if topic.startswith(app.id)}
    return own - {"input", "output", "names"}


def run_until(app, expected):
    instance = app.start()
    app.wait_for_table(expected)
    return instance


def test_a_reset_clears_state_and_files_and_starts_where_it_is_told(app):
    app.define(STEPS % ("json", "old")).create_topics(input=1, output=1, names=1)
    app.produce("names", [(b"a", b"7")])
    app.produce("input", [(b"k", b"a", 1000), (b"k", b"a", 2000), (b"k", b"a", 3000)])
    instance = run_until(app, {"a": [3, 7]})
    assert "is running as pod-0-0" in str(reset(app, "--yes").exception)
    instance.stop(signal.SIGINT)

    # It looks like one of this app's, but belongs to an app with a longer id.
    app.create_topics(**{"other-counts-changelog": 1})
    before = internal_topics(app)
    # Only the slots topic still knows the old store. The global table's files hold the old serde's values.
    app.define(STEPS % ("string", "counts"))
    shown = reset(app, "--to", "1970-01-01T00:00:02Z", "--dry-run")
    assert f"delete the topic {app.topic('old-changelog')}" in shown.output
    assert "partition 0: offset 1 (now 3, end 3)" in shown.output
    assert [reset(app, answer=answer).exit_code for answer in ("n\n", "")] == [1, 1]
    assert internal_topics(app) == before

    assert reset(app, "--to", "1970-01-01T00:00:02Z", answer="y\n").exit_code == 0
    assert internal_topics(app) == {"other-counts-changelog"}
    run_until(app, {"a": [2, "7"]}).stop(signal.SIGINT)

    # The same store and the same state directory, which holds a count of 2.
    assert reset(app, "--yes").exit_code == 0
    run_until(app, {"a": [3, "7"]}).stop(signal.SIGINT)

    assert "offset 3 (now 3, end 3)" in reset(app, "--to", "latest", "--yes").output
    app.produce("input", [(b"k", b"a", 4000)])
    run_until(app, {"a": [1, "7"]}).stop(signal.SIGINT)

    assert reset(app, "--delete-topics", "--yes").exit_code == 0
    assert internal_topics(app) == {"other-counts-changelog"}
    groups = app.kafka.admin.list_consumer_groups
    wait_for("the group to go", lambda: app.id not in {group.group_id for group in groups().result().valid})
    assert len(app.read("input")) == 4


def test_a_table_is_read_from_its_start_whatever_the_streams_do(app):
    app.define("[table: {topic: $input, store: rows}, to: {topic: $output}]").create_topics(input=1)
    app.produce("input", [(b"k", b"1")])
    assert "offset 0 (now none, end 1)" in reset(app, "--to", "latest", "--yes").output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "yesterday"], "is not earliest, latest, or a time"),
        (["--to", "1969-12-31"], "is before 1970"),
        (["--to", "latest", "--delete-topics"], "cannot go with --to"),
        ([], "-input does not exist"),
    ],
)
def test_a_reset_that_makes_no_sense_is_refused(app, options, message):
    result = reset(app.define(STEPS % ("json", "counts")), "--yes", *options)
    assert result.exit_code != 0
    assert message in f"{result.output}{result.exception}"
