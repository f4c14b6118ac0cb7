"""A repartition topic's records are each taken once, wherever a commit falls among its senders."""

from types import SimpleNamespace

import pytest

from headrace._compile.plan.skips import Skips
from headrace._embedded.topics import LogRecord
from headrace._engine.clocks import StreamTime
from headrace._engine.metadata import write_metadata
from headrace._engine.order.lanes import MAX_LANES, OrderedInput, RepartitionInput
from headrace._engine.order.merging import InputMerger
from headrace._engine.order.spill import Room
from headrace._engine.order.survey import Sender, Survey, Upstream
from headrace._serdes.records import Position
from headrace._serdes.stored.codec import pack
from headrace._serdes.stored.envelope import seal_envelope, seal_ordered
from headrace._serdes.values.event_time import NO_TIME


def ordered(sender, time):
    return seal_ordered(sender, time, None, "key", time, time)


# Format 1 wrote the watermark and the records with no sender.
MIXED = [ordered(1, 5), seal_envelope("key", 1, 9), pack([2, 0, 7, False]), ordered(1, 6)]
MIXED += [ordered(0, 3), seal_envelope("key", 2, 8), ordered(0, 4), ordered(0, 7)]


def opened(kind, envelopes, position, directory, senders=2):
    context = SimpleNamespace(partition=0, stamp=NO_TIME, plan=SimpleNamespace(skips=Skips()))
    source = kind("topic", context, None, StreamTime())
    source.start_at(position)
    records = [LogRecord(("topic", 0), offset, None, each, 0, None) for offset, each in enumerate(envelopes)]
    if unread := records[position.offset :]:
        source.add(unread, Room(0, directory))
    source.begin_survey(1)
    upstream = Upstream((NO_TIME, False), [Sender(1, NO_TIME, NO_TIME)] * senders)
    source.hear(Survey(1, 0, {("topic", 0): len(records)}, {"topic": upstream}))
    return source


def take(source, count):
    taken, merger = [], InputMerger([source])
    while len(taken) < count and (run := merger.next_run(1)):
        taken += [value for _, value, _, _ in run[1]]
    return taken


def committed(source):
    return Position(source.offset, write_metadata(source.saved()))


@pytest.mark.parametrize("then", [OrderedInput, RepartitionInput])
@pytest.mark.parametrize("before", range(len(MIXED) + 1))
def test_a_restart_takes_the_rest_even_if_order_no_longer_matters(before, then, tmp_path):
    first = opened(OrderedInput, MIXED, Position(0), tmp_path)
    taken = take(first, before)
    second = opened(then, MIXED, committed(first), tmp_path)
    taken += take(second, 1)
    taken += take(opened(then, MIXED, committed(second), tmp_path), len(MIXED))
    taken.remove(None)
    assert (taken if then is OrderedInput else sorted(taken)) == [1, 2, 3, 4, 5, 6, 7]


def test_the_most_lanes_fit_into_an_offsets_metadata(tmp_path):
    source = opened(OrderedInput, [ordered(0, 0)], Position(0), tmp_path, senders=MAX_LANES)
    far_apart = [
        LogRecord(("topic", 0), sender * 7_654_321, None, ordered(sender, 1), 0, None)
        for sender in range(1, MAX_LANES)
    ]
    source.add(far_apart, Room(0, tmp_path))
    assert 1000 < len(committed(source).metadata) < 3500
