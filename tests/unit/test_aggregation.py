import pytest

from headrace import RecordFailedError
from tests.samples import BOOK, WORDCOUNT, book_lines, count_words
from tests.unit.embedded import final, pairs, run_command, run_records

COUNT = "[stream: {topic: in}, groupBy: value, count: {store: counts}, to: {topic: out}]"
LETTERS = [(None, letter) for letter in "abaa"]


@pytest.mark.parametrize("partitions", [1, 5])
def test_the_word_count_of_a_book_is_exact(partitions):
    output = run_command("run", WORDCOUNT, "--input", f"wordcount-input={BOOK}", "--partitions", partitions)
    assert final(output, "wordcount-output") == count_words(book_lines())


def test_the_cache_sends_one_update_for_each_key_and_commit():
    assert pairs(run_records(COUNT, LETTERS)) == [("b", 1), ("a", 3)]
    assert pairs(run_records(COUNT, LETTERS, "--no-cache")) == [("a", 1), ("b", 1), ("a", 2), ("a", 3)]


def test_the_cache_hides_no_update_from_a_step_that_could_tell():
    topology = COUNT.replace("to:", "toStream: {}, filter: value == 2, to:")
    assert pairs(run_records(topology, LETTERS)) == [("a", 2)]


def test_null_keys_and_values_are_not_aggregated():
    topology = "[stream: {topic: in}, groupBy: key, reduce: {store: s, add: acc + value}, to: {topic: out}]"
    output = run_records(topology, [("a", 1, 9), (None, 2), ("a", None), ("a", 4, 3)])
    assert output == [{"topic": "out", "key": "a", "value": 5, "timestamp": 9}]


def test_a_key_keeps_its_type_through_a_repartition():
    topology = """
        - stream: {topic: in}
        - groupBy: (value.shop, value.day)
        - count: {store: visits}
        - mapValues: key[1] * 100 + value
        - to: {topic: out}
    """
    visits = [(None, {"shop": "x", "day": day}) for day in (1, 2, 1)]
    assert final(run_records(topology, visits, "--partitions", 3)) == {'["x",1]': 102, '["x",2]': 201}


def test_a_row_that_stops_passing_a_table_filter_gets_one_tombstone():
    output = run_records(COUNT.replace("to:", "filter: value == 2, to:"), LETTERS + LETTERS[:1], "--no-cache")
    assert pairs(output) == [("a", 2), ("a", None)]


FRAGILE = """
    - {name: source, stream: {topic: in}}
    - to: {topic: copy}
    - groupBy: key
    - reduce: {store: lists, add: acc.extend(value) or acc}
    - to: {topic: out}
    - {from: source, foreach: "1 / value[0]"}
"""
WITH_A_ZERO = [("k", [1]), ("k", [0]), ("k", [2])]


def test_a_failure_names_the_step_and_the_record():
    expected = r"step 6 \(foreach\) failed on topic in, partition 0, offset 1: ZeroDivisionError"
    with pytest.raises(RecordFailedError, match=expected):
        run_records(FRAGILE, WITH_A_ZERO)


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
def test_a_skipped_record_leaves_no_state_and_no_output(options):
    output = run_records(FRAGILE, WITH_A_ZERO, *options, onError={"deadLetterTopic": "dead"})
    assert pairs(output, "copy") == [("k", [1]), ("k", [2])]
    assert final(output) == {"k": [1, 2]}
    assert pairs(output, "dead") == [("k", "[0]")]


def test_a_value_that_cannot_be_stored_is_named():
    topology = "[stream: {topic: in}, groupBy: key, reduce: {store: s, add: object()}]"
    with pytest.raises(RecordFailedError, match="the store s cannot take a value: a object cannot be stored"):
        run_records(topology, [("k", 1), ("k", 1)])
