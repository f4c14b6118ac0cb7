"""pattern, topicFrom and new headers, with no broker."""

import random
from collections import Counter, defaultdict

import pytest

from headrace import InvalidTopologyError, RecordFailedError, Topology, WithContext
from headrace._errors import HeadraceError
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for, pairs, rows, run_records

COUNTED = """
- stream: {pattern: 'orders-.*'}
- groupBy: key
- count: {store: n}
- to: {topic: orders-total}
"""
ROUTED = """
- stream: {topic: in}
- to: {topicFrom: value, maxTopics: 2}
"""


@pytest.mark.parametrize("seed", range(8))
def test_topics_that_come_and_are_chosen_later_give_what_a_model_gives_through_crashes(seed):
    topology = """
    - stream: {pattern: 'in-[a-e]'}
    - map: {headers: "{**headers, 'n': value}"}
    - to: {topicFrom: "f'out-{value % 3}'"}
    - groupBy: key
    - count: {store: n}
    - to: {topic: counts}
    """
    rng, routed, counts = random.Random(seed), defaultdict(list), Counter()
    with driver_for(topology, partitions=3, shuffle=seed if seed % 2 else None) as driver:
        for number in range(60):
            topic, key = f"in-{rng.choice('edcba'[: 1 + number // 10])}", rng.choice("wxyz")
            driver.pipe(topic, key, number, headers={"from": topic}, partition=rng.randrange(3))
            routed[f"out-{number % 3}"].append((number, key, {"from": topic, "n": str(number)}))
            counts[key] += 1
            if rng.random() < 0.15:
                driver.crash(lose_state=rng.random() < 0.5)
        assert driver.read_table("counts") == counts
        for topic, expected in routed.items():
            assert sorted((r.value, r.key, r.headers) for r in driver.read(topic)) == expected


@pytest.mark.parametrize("topic", ["orders", "my-orders-eu", "orders-total"])
def test_a_pattern_takes_only_whole_names_and_never_the_apps_own_output(topic):
    with driver_for(COUNTED) as driver, pytest.raises(ValueError, match="does not read the topic"):
        driver.pipe(topic, "a", 1)


def test_a_pattern_reads_files_and_lists():
    records = [{"topic": f"orders-{region}", "key": "a", "value": 1} for region in ("eu", "us", "eu")]
    assert pairs(run_records(COUNTED, records), "orders-total")[-1] == ("a", 3)
    topology = Topology()
    topology.stream(pattern="x.").map_values(WithContext(lambda _k, v, at: [at.topic, v])).to("out")
    assert topology.run({"x2": [("k", 2, 20)], "x1": [("k", 1, 10)]}).values("out") == [["x1", 1], ["x2", 2]]


def test_windows_close_by_the_watermark_of_the_topics_that_match_so_far():
    topology = """
    - stream: {pattern: 'in.', watermark: {delay: 0s}}
    - groupBy: key
    - window: {type: tumbling, size: 1s}
    - count: {store: n, outputMode: append}
    - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe_all("in2", [("a", 1, 100), ("a", 1, 1100)])
        assert rows(driver.read("out")) == [("a", 0, 1000, 1)]
        driver.pipe("in1", "a", 1, 1200)
        driver.pipe("in2", "a", 1, 2500)
        assert driver.read("out") == []
        driver.pipe("in1", "a", 1, 2500)
        assert rows(driver.read("out")) == [("a", 1000, 2000, 2)]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("- stream: {pattern: '*'}", "not a regular expression"),
        ("- stream: {pattern: 'orders-*'}", r"write orders-\.\*"),
        ("- stream: {pattern: a., topic: b}", "either topic or topics, or a pattern"),
        ("- stream: {pattern: a.}\n- stream: {topic: ab}", "matches 'ab', which step 2"),
        ("- stream: {topic: a}\n- to: {topic: b, topicFrom: key}", "either topic or topicFrom"),
        ("- stream: {topic: a}\n- to: {topic: b, maxTopics: 3}", "only with topicFrom"),
    ],
)
def test_a_mistake_in_naming_topics_is_refused(steps, cause):
    with pytest.raises(HeadraceError, match=cause):
        driver_for(steps)


def test_a_topic_that_two_patterns_match_is_named():
    with driver_for("- stream: {pattern: a.}\n- stream: {pattern: .b}") as driver:
        driver.pipe("ax", "k", 1)
        with pytest.raises(HeadraceError, match="both match ab"):
            driver.pipe("ab", "k", 1)


def test_a_function_in_place_of_a_topic_points_to_topic_from():
    with pytest.raises(InvalidTopologyError, match="topic_from"):
        Topology().stream("in").to(lambda key, value: value)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a b", "not a valid name"),
        ("..", "not a valid name"),
        ("", "not a valid name"),
        ("x" * 250, "249 characters"),
        (7, "must give a topic's name, and gave 7"),
        (None, "must give a topic's name, and gave None"),
        ("in", "would loop"),
        ("__consumer_offsets", "internal topic"),
        ("test-control", "internal topic"),
        ("test-n-changelog", "internal topic"),
    ],
)
def test_a_chosen_name_must_be_that_of_a_topic_which_the_app_may_write(name, cause):
    topology = Topology()
    topology.stream("in").to(topic_from=lambda key, value: value)
    with TestDriver(topology) as driver, pytest.raises(RecordFailedError, match=cause):
        driver.pipe("in", "k", name)


def test_a_record_for_one_topic_too_many_follows_on_error():
    with driver_for(ROUTED, partitions=2, dead_letter_topic="failed") as driver:
        driver.pipe_all("in", enumerate_keys(["a", "b", "c", "a", "d", "b"]))
        assert [len(driver.read(topic)) for topic in "abcd"] == [2, 2, 0, 0]
        causes = [letter.headers["headrace.cause"] for letter in driver.read("failed")]
        assert len(causes) == 2
        assert "'c' would be one more than the 2 topics that maxTopics allows" in causes[0]


def enumerate_keys(values):
    return [(str(number), value) for number, value in enumerate(values)]


def test_each_update_of_a_table_reaches_its_own_topic_in_that_steps_serdes():
    topology = """
    - stream: {topic: in}
    - groupBy: key
    - window: {type: tumbling, size: 1s, grace: 0s}
    - count: {store: n}
    - to: {topicFrom: "f'{key}-{value}'", value: long}
    """
    with driver_for(topology) as driver:
        driver.pipe_all("in", [("a", 1, 5), ("a", 1, 6)])
        assert [rows(driver.read(topic)) for topic in ("a-1", "a-2")] == [[("a", 0, 1000, n)] for n in (1, 2)]


def test_each_part_of_a_map_sees_the_record_as_it_came():
    topology = """
    - stream: {topic: in}
    - map: {key: "headers['to']", value: "[value, headers['to']]", headers: "{'to': key, 'was': value}"}
    - to: {topic: out}
    """
    with driver_for(topology) as driver:
        driver.pipe("in", "ann", 1.5, headers={"to": "bo", "other": "x"})
        (record,) = driver.read("out")
    assert (record.key, record.value, record.headers) == ("bo", [1.5, "bo"], {"to": "ann", "was": "1.5"})


@pytest.mark.parametrize("flat", ["flatMapValues: value.items", "flatMap: '[(key, n) for n in value.items]'"])
def test_new_headers_reach_neither_the_next_item_nor_another_branch(flat):
    topology = f"""
    - {{name: all, stream: {{topic: in}}}}
    - {flat}
    - map: {{headers: "{{**headers, str(value): True}}"}}
    - to: {{topic: out}}
    - {{from: all, to: {{topic: copy}}}}
    """.replace("value.items", "value.ns")
    with driver_for(topology) as driver:
        driver.pipe("in", "k", {"ns": [1, 2]}, headers={"raw": b"\xff"})
        assert [r.headers for r in driver.read("out")] == [{"raw": "\udcff", n: "true"} for n in "12"]
        assert [r.headers for r in driver.read("copy")] == [{"raw": "\udcff"}]


def test_a_field_that_only_the_headers_read_is_decoded():
    topology = (
        "- stream: {topic: in}\n- map: {value: value.a, headers: \"{'b': value.b}\"}\n- to: {topic: out}"
    )
    with driver_for(topology) as driver:
        driver.pipe("in", "k", {"a": 1, "b": "two"})
        assert [(r.value, r.headers) for r in driver.read("out")] == [(1, {"b": "two"})]


@pytest.mark.parametrize(
    ("headers", "cause"),
    [([1], "must be a mapping"), ({1: "a"}, "printable text"), ({"a": [1]}, "the header 'a' must be")],
)
def test_headers_that_kafka_cannot_hold_fail_their_record(headers, cause):
    topology = Topology()
    topology.stream("in").map(headers=lambda key, value: headers).to("out")
    with TestDriver(topology) as driver, pytest.raises(RecordFailedError, match=cause):
        driver.pipe("in", "k", 1)
