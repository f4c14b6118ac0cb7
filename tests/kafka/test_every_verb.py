import json
import random
from collections import Counter
from pathlib import Path

import yaml

from headrace import Windowed
from headrace.model.steps import VERBS
from headrace.testing import TestDriver
from tests.kafka.json_records import eventually, in_every_partition, pairs, send

SPEC = yaml.safe_load(Path(__file__).with_name("every_verb.yaml").read_text())
OUTPUTS = [step["to"]["topic"].removeprefix("$") for step in SPEC["topology"] if "to" in step]
START, DAY = 1_700_000_000_000, 86_400_000


def inputs():
    """(topic, key, value, timestamp) in order of arrival. Only clicks are out of order."""
    pick = random.Random(1)
    records = [("items", f"i{number}", f"Item {number}", START) for number in range(5)]
    for number in range(1, 600):
        time, user = START + number * 200, f"u{pick.randrange(12)}"
        event = {"id": number, "item": f"i{pick.randrange(6)}", "amount": pick.randrange(6)}
        team, deleted = f"t{pick.randrange(4)}", pick.random() < 0.2
        choices = [
            ("clicks", user, event, time - pick.randrange(5000)),
            ("orders", user, event, time),
            ("users", user, None if deleted else {"team": team}, time),
            ("teams", team, None if deleted else number, time),
        ]
        records += pick.choices(choices, weights=[6, 3, 2, 1])
    closing = in_every_partition({"id": -1, "item": "last", "amount": 5}, START + DAY)
    return records + [(topic, *record) for topic in ("clicks", "orders") for record in closing]


def result(name, records):
    """What cannot depend on timing: a table's last rows, or a stream's records in any order."""
    texts = [(json.dumps(key), json.dumps(value)) for key, value in records]
    if name.endswith("-rows"):
        return {key: value for key, value in dict(texts).items() if value != "null"}
    return Counter(texts)


def embedded_results(app, records):
    def plain(key):
        return {"key": key.key, "start": key.start, "end": key.end} if isinstance(key, Windowed) else key

    with TestDriver(app.path) as driver:
        for topic, *record in records:
            driver.pipe(app.topic(topic), *record)
        return {
            name: result(name, [(plain(record.key), record.value) for record in driver.read(app.topic(name))])
            for name in OUTPUTS
        }


def test_no_verb_is_left_out():
    assert {verb for step in SPEC["topology"] for verb in step} - {"name", "from"} == set(VERBS)


def test_three_partitions_on_kafka_give_the_results_of_one_on_the_embedded_log(app):
    records = inputs()
    partitions = {"clicks": 3, "orders": 3, "users": 3, "teams": 2, "items": 2}
    app.define(**SPEC).create_topics(**partitions)
    for name in partitions:
        send(app, name, [record for topic, *record in records if topic == name])
    instance = app.start(threads=2)
    expected = embedded_results(app, records)
    assert all(expected.values())

    for name in OUTPUTS:
        eventually(lambda name=name: {name: result(name, pairs(app, name))}, {name: expected[name]})
    instance.wait_until_drained()

    assert {name: result(name, pairs(app, name)) for name in OUTPUTS} == expected
    for verb in ("peek", "foreach", "print", "sink"):
        assert f"{verb} saw the last record" in instance.log()
