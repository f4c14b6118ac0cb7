"""What Debezium wrote, byte for byte and partition by partition, as `capture.py` recorded it.

A topic's prefix names its connector: `shop` has Kafka Connect's default JSON with schemas, `bare` has no
schemas, `avro` has Avro, and `flat` has rows with no change event around them, and StringConverter's keys.
"""

import base64
import functools
import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

SHOP = ("customers", "orders", "order_lines")
EXAMPLE = Path(__file__).parents[2] / "examples/cdc"
CAPTURE = Path(__file__).with_name("debezium.json.gz")


class Captured(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: dict[str, str]
    partition: int


@functools.cache
def capture() -> dict[str, Any]:
    return json.loads(gzip.decompress(CAPTURE.read_bytes()))


def registry_answer(path: str, *_: object) -> tuple[int, object]:
    """For `json_server`, to give the Avro schemas under the ids that the records name."""
    return 200, capture()["schemas"][urlsplit(path).path.removeprefix("/schemas/ids/")]


def revenue_of(rows: dict[str, Any]) -> dict[str, str]:
    """The example's output, in the form of `capture()["revenue"]`."""
    return {country: row["revenue"] for country, row in rows.items() if row["lines"]}


def records(*topics: str) -> list[Captured]:
    return [
        Captured(**each | {part: each[part] and base64.b64decode(each[part]) for part in ("key", "value")})
        for each in capture()["records"]
        if each["topic"] in topics
    ]
