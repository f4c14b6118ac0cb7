"""The Nexmark benchmark's check of an output, which must pass the right one and no other."""

import itertools
import json
import random

import pytest

from benchmarks.nexmark.answers import answers
from benchmarks.nexmark.outputs import file_rows, topic_rows
from examples.nexmark import generate
from tests.examples.nexmark import QUERIES, batch_answer

COUNT, RATE = 3000, 100
EVENTS = list(generate.events(COUNT, rate=RATE))
# It is among the rows of q2, which so few events would leave empty.
EVENTS.append((generate.BIDS, EVENTS[-1][1] | {"auction": 1230}))


def answers_to(directory, events, queries):
    generate.write_files(directory, events)
    return answers(directory, queries)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return answers_to(tmp_path_factory.mktemp("events"), EVENTS, QUERIES)


def records(*pairs):
    return [(key, None if value is None else json.dumps(value).encode()) for key, value in pairs]


@pytest.mark.parametrize("query", QUERIES)
def test_only_the_right_rows_pass_in_any_order(expected, query):
    rows = batch_answer(query, EVENTS)
    random.Random(0).shuffle(rows)
    first, *rest = rows
    field = "bid_count" if query == "q12" else next(iter(first))

    assert expected[query].matches(dict(reversed(row.items())) for row in rows)
    assert not expected[query].matches(rest)
    assert not expected[query].matches([first, first, *rest])
    assert not expected[query].matches([first | {field: first[field] * 2}, *rest])
    assert not expected[query].matches([{}, *rest])


def test_a_repeated_row_does_not_make_up_for_a_lost_one(expected):
    first, _, *rest = batch_answer("q0", EVENTS)

    assert not expected["q0"].matches([first, first, *rest])


def test_a_record_that_is_not_json_fails(expected):
    assert not expected["q0"].matches(topic_rows([(None, b"{")], is_updating=False))


def test_only_the_last_value_of_an_updated_key_counts():
    written = records((b"a", {"n": 1}), (b"b", {"n": 2}), (b"a", [{"n": 3}, {"n": 4}]), (b"b", None))

    assert list(topic_rows(written, is_updating=True)) == [{"n": 3}, {"n": 4}]
    assert len(list(topic_rows(written, is_updating=False))) == 4


def test_either_of_two_tied_bids_may_be_chosen_but_no_other(tmp_path):
    bid = EVENTS[-1][1]
    events = [*EVENTS, (generate.BIDS, bid | {"extra": "its twin"})]
    answer = answers_to(tmp_path, events, ["q18"])["q18"]
    others = [row for row in batch_answer("q18", events) if row["auction"] != bid["auction"]]

    assert answer.matches([bid, *others])
    assert answer.matches([bid | {"extra": "its twin"}, *others])
    assert not answer.matches([bid | {"price": 1}, *others])
    assert not answer.matches([bid, others[0] | {"extra": "its twin"}, *others[1:]])


@pytest.mark.parametrize("query", ["q5", "q7", "q11"])
def test_the_closing_events_own_windows_may_stay_open(tmp_path, query):
    closed = [*EVENTS, *generate.closing_events(COUNT, partitions=4, rate=RATE)]
    answer = answers_to(tmp_path, closed, [query])[query]

    assert answer.matches(batch_answer(query, EVENTS))
    assert answer.matches(batch_answer(query, closed))


@pytest.mark.parametrize(
    ("name", "left_out", "minute", "passes"),
    [
        ("0.jsonl", (), "00%3A00", True),
        ("part-0", ("dt", "hm"), "00%3A00", True),
        (".part-0.inprogress", ("dt", "hm"), "00%3A00", False),
        ("0.jsonl", (), "00%3A01", False),
        ("part-0", ("dt", "hm"), "00%3A01", False),
    ],
)
def test_a_logged_bid_must_be_committed_in_its_minute(expected, tmp_path, name, left_out, minute, passes):
    directory = tmp_path / f"dt=2025-01-01/hm={minute}"
    directory.mkdir(parents=True)
    rows = ({k: v for k, v in row.items() if k not in left_out} for row in batch_answer("q10", EVENTS))
    (directory / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    assert expected["q10"].matches(file_rows(tmp_path)) == passes


def test_an_answer_is_kept_for_the_next_run(tmp_path):
    first = answers_to(tmp_path, itertools.islice(EVENTS, 500), ["q19"])
    (tmp_path / "bids.jsonl").unlink()

    assert answers(tmp_path, ["q19"]) == first
