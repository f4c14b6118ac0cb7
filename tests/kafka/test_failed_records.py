import socket

from tests.harness.processes import run
from tests.samples import HEADRACE

STEPS = """
    - stream: {topic: $input}
    - groupBy: key
    - reduce: {store: sums, add: acc + value}
    - to: {topic: $output}
"""
RECORDS = [(b"k", b"1"), (b"k", b"{corrupt"), (b"k", None), (b"k", b'"text"'), (b"k", b"2")]


def test_by_default_a_bad_record_stops_the_thread_and_is_named(app):
    app.define(STEPS).create_topics(input=1, output=1)
    app.produce("input", RECORDS)
    instance = app.start()
    message = instance.wait_for_problem("RecordFailed")
    assert f"step 1 (stream) failed on topic {app.topic('input')}, partition 0, offset 1" in message
    assert (instance.get("/healthz")[0], instance.get("/readyz")[0]) == (200, 503)


def test_dead_letters_keep_their_bytes_and_say_where_they_came_from(app):
    app.define(STEPS, onError={"deadLetterTopic": "$dead"}).create_topics(input=1, output=1)
    app.produce("input", RECORDS)
    app.start()
    app.wait_for_table({"k": 3})
    letters = [(m.value(), dict(m.headers())) for m in app.read("dead")]
    assert [(value, h["headrace.step"], h["headrace.offset"]) for value, h in letters] == [
        (b"{corrupt", b"step 1 (stream)", b"1"),
        (b'"text"', b"step 3 (reduce)", b"3"),
    ]


def test_a_dead_letter_is_taken_back_with_its_transaction(app):
    app.define(STEPS, onError={"deadLetterTopic": "$dead"}, commitInterval="5m").create_topics(input=1)
    instance = app.start().wait_until_ready()
    app.produce("input", [(b"k", b"{corrupt")])
    instance.wait_until("the letter", lambda: app.kafka.read(app.topic("dead"), "read_uncommitted"))
    assert app.read("dead") == []
    instance.kill()

    app.define(STEPS, onError={"deadLetterTopic": "$dead"})
    app.start().wait_until("the letter again", lambda: app.read("dead"))
    assert len(app.read("dead")) == 1
    assert len(app.kafka.read(app.topic("dead"), "read_uncommitted")) == 2


def test_code_that_fails_to_load_ends_a_run_that_has_no_port(app, tmp_path):
    app.define("[stream: {topic: $input}]", code="x = 1\nimport no_such_module")
    result = run(HEADRACE, "run", app.path, "--state-dir", tmp_path, check=False)
    assert result.returncode == 1
    assert "error: spec.code, line 2: ModuleNotFoundError" in result.stderr


def test_an_unreachable_broker_is_a_problem_and_not_a_crash(app):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        instance = app.define(STEPS, kafka={"bootstrapServers": address}).start()
        assert address in instance.wait_for_problem("KafkaUnreachable")
        assert instance.metric("headrace_thread_restarts_total") == 0
        instance.stop()
