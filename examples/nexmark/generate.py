"""Makes Nexmark's persons, auctions and bids. The same options always give the same events."""

import argparse
import contextlib
import heapq
import itertools
import random
import string
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

PERSONS, AUCTIONS, BIDS, SIDE_INPUT = TOPICS = ("persons", "auctions", "bids", "side-input")
PREFIX = "nexmark-"
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp() * 1000)

# The benchmark's figures. A round of 50 events is one person, then three auctions, then bids.
RATE = 10_000
ROUND, AUCTIONS_PER_ROUND = 50, 3
FIRST_ID, CATEGORIES = 1000, range(10, 15)
ACTIVE_PERSONS, OPEN_AUCTIONS, IDS_AHEAD = 1000, 100, 10
HOT_EVERY, HOT_AUCTION_SHARE, HOT_PERSON_SHARE = 100, 0.5, 0.75
HOT_CHANNELS, HOT_CHANNEL_SHARE, OTHER_CHANNELS = ("Apple", "Baidu", "Facebook", "Google"), 0.5, 10_000
PERSON_BYTES, AUCTION_BYTES, BID_BYTES = 200, 500, 100
STATES = ("AZ", "CA", "ID", "OR", "WA", "WY")
SIDE_INPUT_ROWS = 10_000

DELAYED_SHARE, LONGEST_DELAY_MS = 0.1, 1000
CITIES = ("Tucson", "Fresno", "Oakland", "Nampa", "Eugene", "Salem", "Tacoma", "Spokane", "Yakima", "Casper")
GIVEN_NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Grete", "Hugo", "Ines", "Jonas", "Kiran")
FAMILY_NAMES = ("Alvarez", "Berg", "Costa", "Dubois", "Eriksen", "Fischer", "Gupta", "Haddad", "Ito")
_LETTERS = 1 << 17
_TWO_DAYS_MS = 2 * 86_400_000
_TIMEOUT_S = 30

Row = dict[str, Any]
Event = tuple[str, Row]
"""A topic's name, less the prefix, and a value."""


class Market:
    """Draws each event from its number, which says how many persons and auctions there are so far."""

    def __init__(self, seed: int, rate: float, start: int) -> None:
        # Only random() is promised to give the same numbers in every version of Python.
        self._random = random.Random(seed).random
        self._start = start
        self._event_ms = 1000 / rate
        self._mean_auction_ms = OPEN_AUCTIONS * ROUND / AUCTIONS_PER_ROUND * self._event_ms
        self._letters = "".join(self._choice(string.ascii_lowercase) for _ in range(_LETTERS))
        self._hot_channels = [(name, self._url()) for name in HOT_CHANNELS]
        self._other_channels = [
            (f"channel-{number}", self._url() + (f"&channel_id={number}" if self._random() < 0.9 else ""))
            for number in range(OTHER_CHANNELS)
        ]

    def event(self, number: int) -> Event:
        rounds, place = divmod(number, ROUND)
        time = self._start + int(number * self._event_ms)
        if place == 0:
            return PERSONS, self.person(rounds, time)
        newest_auction = rounds * AUCTIONS_PER_ROUND + min(place, AUCTIONS_PER_ROUND) - 1
        if place <= AUCTIONS_PER_ROUND:
            return AUCTIONS, self.auction(newest_auction, rounds, time)
        return BIDS, self.bid(newest_auction, rounds, time)

    def person(self, number: int, time: int) -> Row:
        person = {
            "id": FIRST_ID + number,
            "name": f"{self._choice(GIVEN_NAMES)} {self._choice(FAMILY_NAMES)}",
            "emailAddress": f"{self._text(3, 7)}@{self._text(3, 5)}.example",
            "creditCard": " ".join(f"{int(self._random() * 10_000):04}" for _ in range(4)),
            "city": self._choice(CITIES),
            "state": self._choice(STATES),
            "dateTime": time,
        }
        used = 8 + sum(len(field) for field in person.values() if isinstance(field, str))
        return person | {"extra": self._padding(PERSON_BYTES - used)}

    def auction(self, number: int, newest_person: int, time: int) -> Row:
        name, description, initial_bid = self._text(3, 20), self._text(3, 100), self._price()
        return {
            "id": FIRST_ID + number,
            "itemName": name,
            "description": description,
            "initialBid": initial_bid,
            "reserve": initial_bid + self._price(),
            "dateTime": time,
            "expires": time + 1 + int(self._random() * 2 * self._mean_auction_ms),
            "seller": self._id(newest_person, ACTIVE_PERSONS, HOT_PERSON_SHARE),
            "category": self._choice(CATEGORIES),
            "extra": self._padding(AUCTION_BYTES - 6 * 8 - len(name) - len(description)),
        }

    def bid(self, newest_auction: int, newest_person: int, time: int) -> Row:
        is_hot = self._random() < HOT_CHANNEL_SHARE
        channel, url = self._choice(self._hot_channels if is_hot else self._other_channels)
        return {
            "auction": self._id(newest_auction, OPEN_AUCTIONS, HOT_AUCTION_SHARE),
            # The hot bidder is the person after the hot seller.
            "bidder": self._id(newest_person, ACTIVE_PERSONS, HOT_PERSON_SHARE, hot_offset=1),
            "price": self._price(),
            "channel": channel,
            "url": url,
            "dateTime": time,
            "extra": self._padding(BID_BYTES - 4 * 8),
        }

    def _id(self, newest: int, recent: int, hot_share: float, hot_offset: int = 0) -> int:
        """The hot id, or else a recent one, or one of the next few, which do not exist yet."""
        if self._random() < hot_share:
            return FIRST_ID + newest - newest % HOT_EVERY + hot_offset
        oldest = max(newest + 1 - recent, 0)
        return FIRST_ID + oldest + int(self._random() * (newest + 1 + IDS_AHEAD - oldest))

    def _price(self) -> int:
        """In cents, from one dollar to a million, with each power of ten as likely as another."""
        return round(10 ** (2 + 6 * self._random()))

    def _url(self) -> str:
        directories = "/".join(self._text(3, 5) for _ in range(3))
        return f"https://auction.example/{directories}/item.htm?query=1"

    def _padding(self, mean_length: int) -> str:
        return self._text(mean_length * 0.8, mean_length * 1.2)

    def _text(self, shortest: float, too_long: float) -> str:
        length = int(shortest + self._random() * (too_long - shortest))
        first = int(self._random() * (_LETTERS - length))
        return self._letters[first : first + length]

    def _choice(self, options: Any) -> Any:
        return options[int(self._random() * len(options))]


def events(count: int, seed: int = 1, rate: float = RATE, start: int = START) -> Iterator[Event]:
    """The first `count` events, at `rate` to a second of event time. Some come a little after their turn."""
    chance = random.Random(f"delays {seed}").random
    delayed: list[tuple[float, int, Event]] = []
    for number, event in enumerate(map(Market(seed, rate, start).event, range(count))):
        time = event[1]["dateTime"]
        while delayed and delayed[0][0] <= time:
            yield heapq.heappop(delayed)[2]
        if chance() < DELAYED_SHARE:
            heapq.heappush(delayed, (time + chance() * LONGEST_DELAY_MS, number, event))
        else:
            yield event
    yield from (event for *_, event in sorted(delayed))


def closing_events(count: int, partitions: int, rate: float = RATE, start: int = START) -> Iterator[Event]:
    """One event for each partition of each topic, so long after the first `count` that their windows close.

    Each is of a round of its own, far from the others, so it joins with nothing.
    """
    market = Market(0, rate, start + _TWO_DAYS_MS)
    stride = 2 * ACTIVE_PERSONS * ROUND
    round_starts = itertools.count((count // stride + 2) * stride, stride)
    for place in (0, 1, ROUND - 1):
        for number in itertools.islice(round_starts, partitions):
            yield market.event(number + place)


def side_input() -> Iterator[Row]:
    """The rows of the table that q13 looks up."""
    return ({"key": number, "value": str(number)} for number in range(SIDE_INPUT_ROWS))


def write_files(directory: Path, stream: Iterable[Event]) -> None:
    """A file of JSON lines for each topic."""
    directory.mkdir(parents=True, exist_ok=True)
    encode = msgspec.json.Encoder().encode
    with contextlib.ExitStack() as stack:
        files = {topic: stack.enter_context((directory / f"{topic}.jsonl").open("wb")) for topic in TOPICS}
        files[SIDE_INPUT].writelines(encode(row) + b"\n" for row in side_input())
        for topic, value in stream:
            files[topic].write(encode(value) + b"\n")


def write_topics(servers: str, stream: Iterable[Event], partitions: int, prefix: str = PREFIX) -> None:
    """Create the topics, and deal each one's events to its partitions in turn, with no key.

    A topic that exists is an error, since a second run's events would repeat ids and all be late.
    """
    client = {"bootstrap.servers": servers}
    admin = AdminClient(client)
    topics = [NewTopic(prefix + topic, partitions, config={"retention.ms": "-1"}) for topic in TOPICS]
    for creation in admin.create_topics(topics, request_timeout=_TIMEOUT_S).values():
        creation.result()

    failures: list[KafkaError] = []
    producer = Producer(
        client
        | {
            "enable.idempotence": True,
            "linger.ms": 50,
            "message.timeout.ms": _TIMEOUT_S * 1000,
            "partitioner": "murmur2_random",
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
    )
    encode = msgspec.json.Encoder().encode
    for row in side_input():
        producer.produce(prefix + SIDE_INPUT, encode(row), str(row["key"]))
    turns = {topic: itertools.cycle(range(partitions)) for topic in TOPICS}
    for topic, value in stream:
        partition = next(turns[topic])
        while True:
            try:
                producer.produce(prefix + topic, encode(value), partition=partition)
                break
            except BufferError:
                producer.poll(0.05)
        if failures:
            break
    producer.flush()
    if failures:
        raise KafkaException(failures[0])


def _positive(kind: type) -> Any:
    def positive_number(text: str) -> Any:
        if not 0 < (number := kind(text)) < float("inf"):
            raise ValueError(text)
        return number

    return positive_number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--directory", type=Path, help="write a file of JSON lines there for each topic")
    target.add_argument(
        "--bootstrap-servers", metavar="HOST:PORT", help="create the topics there and fill them"
    )
    add = parser.add_argument
    add("--events", type=_positive(int), default=100_000, help="how many (default: %(default)s)")
    add("--seed", type=int, default=1, help="another one gives other events (default: %(default)s)")
    add("--rate", type=_positive(float), default=RATE, help="events to a second of event time (%(default)s)")
    add("--partitions", type=_positive(int), default=4, help="of each topic (default: %(default)s)")
    add("--close", action="store_true", help="end each partition with an event that closes all windows")
    options = parser.parse_args()

    stream = events(options.events, options.seed, options.rate)
    if options.close:
        stream = itertools.chain(stream, closing_events(options.events, options.partitions, options.rate))
    try:
        if options.directory:
            write_files(options.directory, stream)
        else:
            write_topics(options.bootstrap_servers, stream, options.partitions)
    except OSError as error:
        sys.exit(str(error))
    except KafkaException as failure:
        (error,) = failure.args
        exists = error.code() == KafkaError.TOPIC_ALREADY_EXISTS
        sys.exit(error.str() + (f" Delete the {PREFIX}* topics to start again." if exists else ""))


if __name__ == "__main__":
    main()
