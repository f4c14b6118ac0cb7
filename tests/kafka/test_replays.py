"""`headrace dead-letters` and `headrace skip`."""

import json
import signal

import pytest

from tests.harness.processes import run
from tests.kafka.json_records import eventually, pairs, send, windows
from tests.samples import HEADRACE

DEAD = {"deadLetterTopic": "$dead"}
CODE = """
import pathlib

def checked(value, bad):
    if value in bad and not pathlib.Path(FIXED).exists():
        raise ValueError(f"{value} is bad")
    return value
"""
STEPS = """
    - stream: {topic: $input}
    - mapValues: checked(value, [1, 2])
    - to: {topic: $seen}
    - groupBy: "'all'"
    - reduce: {store: sums, add: "acc + checked(value, [40])"}
    - to: {topic: $output}
"""


def define(app, steps, more_code="", **spec):
    fixed = app.directory / "fixed"
    app.define(steps, code=f"FIXED = {str(fixed)!r}\n{CODE}{more_code}", **spec)
    return fixed


def letters(app, *arguments, check=True):
    return run(HEADRACE, "dead-letters", arguments[0], app.path, *arguments[1:], check=check).stdout


def test_a_replay_counts_once_in_every_step_though_it_is_asked_twice_and_the_app_dies(app):
    fixed = define(app, STEPS, onError=DEAD)
    app.create_topics(input=2, seen=1, output=1)
    send(app, "input", [("k", value) for value in (1000, 1, 2, 40, 300)])
    instance = app.start()
    app.wait_for_table({"all": 1300})
    listed = letters(app, "list")
    assert "step 2 (mapValues): 2 waiting, 0 replayed\n  ValueError: 1 is bad" in listed
    assert "step 5 (reduce): 1 waiting, 0 replayed\n  ValueError: 40 is bad" in listed

    fixed.touch()
    assert letters(app, "replay", "--step", "5") == "Replayed 1 of step 5 (reduce).\n"
    app.wait_for_table({"all": 1340})
    assert letters(app, "replay") == "Replayed 2 of step 2 (mapValues).\n"
    app.wait_for_table({"all": 1343})
    instance.kill()
    assert letters(app, "replay") == "No dead letter is waiting.\n"
    app.start(state="empty")
    send(app, "input", [("k", 50_000)])
    app.wait_for_table({"all": 51_343})
    assert sorted(value for _, value in pairs(app, "seen")) == [1, 2, 40, 300, 1000, 50_000]
    assert len(app.read("input")) == 6


@pytest.mark.long
def test_a_letter_that_fails_again_is_a_new_letter_and_can_be_replayed_while_the_app_is_stopped(app):
    fixed = define(app, STEPS, onError=DEAD)
    app.create_topics(input=1, seen=1, output=1)
    send(app, "input", [("k", value) for value in (1000, 1, 40)])
    instance = app.start()
    eventually(lambda: len(app.read("dead")), 2)
    assert letters(app, "replay", "--dry-run").count("Would replay 1") == 2
    letters(app, "replay")
    eventually(lambda: len(app.read("dead")), 4)
    instance.stop()
    records = [json.loads(line) for line in letters(app, "list", "--records", "--step", "2").splitlines()]
    assert [(each["value"], each["offset"], each["replayed"]) for each in records] == [
        ("1", 1, True),
        ("1", 1, False),
    ]
    fixed.touch()
    letters(app, "replay")
    app.start()
    app.wait_for_table({"all": 1041})


@pytest.mark.long
def test_a_result_of_a_window_goes_back_in_below_the_window(app):
    steps = """
        - stream: {topic: $input, watermark: {delay: 0s}}
        - groupBy: key
        - window: {type: tumbling, size: 1s}
        - count: {store: counts, outputMode: append}
        - mapValues: checked(value, [2])
        - to: {topic: $output}
    """
    fixed = define(app, steps, onError=DEAD)
    app.create_topics(input=1, output=1)
    send(app, "input", [("k", 0, time) for time in (1, 2, 1500, 9000)])
    app.start()
    eventually(lambda: windows(app, "output"), [("k", 1000, 1)])
    fixed.touch()
    letters(app, "replay")
    eventually(lambda: windows(app, "output"), [("k", 0, 2), ("k", 1000, 1)])


@pytest.mark.long
def test_a_record_whose_window_has_closed_comes_back_as_late_and_is_not_lost(app):
    steps = """
        - stream: {topic: $input, watermark: {delay: 0s}}
        - mapAsync: {value: "checked(value, [1])"}
        - groupBy: key
        - window: {type: tumbling, size: 1s, lateTopic: $late}
        - count: {store: counts, outputMode: append}
        - to: {topic: $output}
    """
    fixed = define(app, steps, onError=DEAD)
    app.create_topics(input=1, output=1, late=1)
    send(app, "input", [("k", 0, 1), ("k", 1, 2), ("k", 0, 9000), ("k", 1, 9001)])
    app.start()
    eventually(lambda: len(app.read("dead")), 2)
    fixed.touch()
    letters(app, "replay")
    eventually(lambda: pairs(app, "late"), [("k", 1)])
    send(app, "input", [("k", 0, 20_000)])
    eventually(lambda: windows(app, "output"), [("k", 0, 1), ("k", 9000, 2)])


@pytest.mark.long
def test_letters_from_behind_a_repartition_a_call_and_a_sink_each_go_back_to_their_own_place(app):
    steps = """
        - stream: {topic: $input, watermark: {delay: 0s}}
        - groupBy: "'all'"
        - window: {type: tumbling, size: 1s}
        - reduce: {store: sums, add: "acc + checked(value, [40])", outputMode: append}
        - mapAsync: {value: "checked(value, [7])"}
        - sink: {store: saved, class: Saving}
    """
    saved = app.directory / "saved"
    sink = f"""
import headrace
class Saving(headrace.Sink):
    def write(self, batch):
        try:
            lines = [f"{{checked(record.value, [8])}}\\n" for record in batch]
        except ValueError as error:
            raise headrace.RecordsRefused(str(error))
        with open({str(saved)!r}, "a") as file:
            file.writelines(lines)
"""
    fixed = define(app, steps, sink, onError=DEAD)
    app.create_topics(input=1)
    send(app, "input", [("k", 7, 1), ("k", 8, 1001), ("k", 9, 2001), ("k", 1, 3001), ("k", 40, 3002)])
    app.start()
    eventually(lambda: len(app.read("dead")), 3)
    eventually(lambda: saved.read_text().split(), ["9"])
    fixed.touch()
    assert letters(app, "replay").count("Replayed 1 of") == 3
    send(app, "input", [("k", 0, 9000)])
    eventually(lambda: sorted(map(int, saved.read_text().split())), [7, 8, 9, 41])


@pytest.mark.long
def test_after_a_reset_old_letters_stay_out_since_their_records_are_read_again(app):
    fixed = define(app, STEPS, onError=DEAD)
    app.create_topics(input=1, seen=1, output=1)
    send(app, "input", [("k", 1000), ("k", 1)])
    instance = app.start()
    app.wait_for_table({"all": 1000})
    instance.stop(signal.SIGINT)
    fixed.touch()
    run(HEADRACE, "reset", app.path, "--yes")
    app.start()
    app.wait_for_table({"all": 1001})
    assert letters(app, "replay", check=False) == "Left 1: the app has been reset since.\n"


@pytest.mark.long
def test_a_row_of_a_table_replaces_a_later_one_only_if_asked(app):
    steps = """
        - table: {topic: $input, store: rows}
        - mapValues: checked(value, [1])
        - to: {topic: $output}
    """
    fixed = define(app, steps, onError=DEAD)
    app.create_topics(input=1, output=1)
    send(app, "input", [("k", 1)])
    app.start()
    eventually(lambda: len(app.read("dead")), 1)
    send(app, "input", [("k", 2)])
    app.wait_for_table({"k": 2})
    fixed.touch()
    assert "give --overwrite-rows" in letters(app, "replay", check=False)
    letters(app, "replay", "--overwrite-rows")
    app.wait_for_table({"k": 1})


@pytest.mark.long
def test_letters_that_the_released_version_wrote_are_replayed(app):
    fixed = define(app, STEPS, onError=DEAD)
    app.create_topics(input=1, seen=1, output=1)
    send(app, "input", [("k", value) for value in (1000, 1, 40)])
    released = app.start(released=True)
    eventually(lambda: len(app.read("dead")), 2)
    released.stop()
    fixed.touch()
    app.start().wait_until_ready()
    said = letters(app, "replay", check=False)
    assert "Replayed 1 of step 2" in said and "Left 1: an earlier release wrote it" in said
    app.wait_for_table({"all": 1001})


def test_skip_gets_a_stopped_task_going_and_keeps_the_record(app):
    define(app, STEPS)
    app.create_topics(input=1, seen=1, output=1)
    send(app, "input", [("k", value) for value in (1000, 1, 300)])
    instance = app.start()
    assert "partition 0, offset 1" in instance.wait_for_problem("RecordFailed")
    skip = [HEADRACE, "skip", app.path, "--topic", app.topic("input"), "--partition", "0"]
    assert "has no record at offset 9" in run(*skip, "--offset", "9", check=False).stderr
    run(*skip, "--offset", "1", "--by", "on-call", "--reason", "a test order")
    app.wait_for_table({"all": 1300})
    listed = letters(app, "list")
    assert "partition 0, offset 1, by on-call at " in listed and listed.endswith(": a test order\n")
    assert [message.value() for message in app.read("requests")] == [b"1"]
