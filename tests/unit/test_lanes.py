"""The short cuts by which a repartition's records are sorted into lanes and pages."""

import pytest

from headrace._embedded.topics import LogRecord
from headrace._engine.order.spill import in_pages
from headrace._serdes.stored.envelope import SENDER_ENDS_BY, seal_ordered, seal_pane, sender_of


def test_the_first_bytes_of_a_record_tell_its_sender():
    senders = {}
    for sender in (*range(600), 9_999, 10_000):
        for data in (seal_ordered(sender, 1, None, "k", 1, 1), seal_pane(sender, 2**40, 5, "k", ["s"], 1)):
            assert senders.setdefault(data[:SENDER_ENDS_BY], sender) == sender == sender_of(data)


@pytest.mark.parametrize(("limit", "lengths"), [(0, [1] * 5), (600, [2, 2, 1]), (601, [3, 2]), (9999, [5])])
def test_a_page_ends_with_the_record_that_fills_it(limit, lengths):
    records = [LogRecord(("t", 0), offset, None, bytes(100), 0, None) for offset in range(5)]
    pages = [*in_pages(records, limit)]
    assert [len(page) for page, _ in pages] == lengths
    assert [size for _, size in pages] == [300 * length for length in lengths]
