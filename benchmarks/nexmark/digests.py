"""Reduces an answer to a digest that depends on every row and its count, but not on their order."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

import msgspec

from benchmarks.nexmark.outputs import Row
from benchmarks.nexmark.queries import BY_WALL_CLOCK
from examples.nexmark import generate

Tie = tuple[int, int, int]
"""An auction, a price and a time that several bids share."""

# The field with the time of a query's chosen bid. Of bids that tie, a system may choose any.
CHOSEN_BID_TIME = {"q9": "bid_dateTime", "q18": "dateTime", "q19": "dateTime"}
_DIFFER_IN_A_TIE = ("bidder", "channel", "url", "extra", "bid_extra")
# The closing events' own windows close only on Flink, whose source ends. They count on neither side.
_WINDOW_TIME = {"q5": "starttime", "q7": "dateTime", "q11": "starttime"}
_CLOSING_FROM = generate.START + 86_400_000
_encode = msgspec.json.Encoder(order="sorted").encode


class Digest(NamedTuple):
    rows: int
    sum_of_hashes: str


def digest(query: str, rows: Iterable[Row], ties: Set[Tie]) -> Digest:
    count = total = 0
    for row in _comparable(query, rows, ties):
        count += 1
        total += int.from_bytes(hashlib.blake2s(_encode(row)).digest())
    return Digest(count, f"{total:x}")


def _comparable(query: str, rows: Iterable[Row], ties: Set[Tie]) -> Iterable[Row]:
    if query == BY_WALL_CLOCK:
        return _bids_by_bidder(rows)
    if query in _WINDOW_TIME:
        return (row for row in rows if row[_WINDOW_TIME[query]] < _CLOSING_FROM)
    if query in CHOSEN_BID_TIME:
        return _with_ties_alike(rows, CHOSEN_BID_TIME[query], ties)
    return rows


def _bids_by_bidder(rows: Iterable[Row]) -> Iterator[Row]:
    """Which window of the wall clock a bid falls in differs from run to run."""
    totals: Counter[int] = Counter()
    for row in rows:
        totals[row["bidder"]] += row["bid_count"]
    return ({"bidder": bidder, "bid_count": count} for bidder, count in totals.items())


def _with_ties_alike(rows: Iterable[Row], time: str, ties: Set[Tie]) -> Iterator[Row]:
    for row in rows:
        is_tied = (row["auction"], row["price"], row[time]) in ties
        yield row | dict.fromkeys(_DIFFER_IN_A_TIE) if is_tied else row
