"""What a query and its answer are, between processes and between instances."""

from collections.abc import Iterable
from http import HTTPStatus
from operator import itemgetter
from typing import Literal

import msgspec

from headrace._instance.inspecting.messages import Listen, TakeProfile
from headrace._instance.queries.owner import Owner
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace.model.inspection import Profile, Tail

PAGE_BYTES = 1 << 20
GLOBAL = -1
"""The one partition of a global store."""

Position = tuple[bytes, int, int]
"""The order of results: a stored row's key, a window's start within that row, and the partition."""
StoreType = Literal["keyValue", "window", "session", "global"]


class Query(msgspec.Struct, frozen=True):
    store: str
    limit: int
    low: bytes = b""
    high: bytes = AFTER_ALL_KEYS
    """Encoded keys, from `low` up to but not including `high`."""
    one_key: bool = False
    since: int | None = None
    until: int | None = None
    after: Position | None = None


class ListStores(msgspec.Struct, tag=True):
    pass


class Locate(msgspec.Struct, tag=True):
    query: Query


class Read(msgspec.Struct, tag=True):
    query: Query
    thread: int
    partitions: list[int]
    count: int | None = None
    """How many partitions the asker takes the store to have."""


class StoreInfo(msgspec.Struct):
    name: str
    type: StoreType
    partitions: int


class Stores(msgspec.Struct, tag=True):
    stores: list[StoreInfo]


class Route(msgspec.Struct, tag=True):
    owners: dict[int, Owner | None]
    likeliest: int | None = None
    """The partition that the query's one key hashes to."""


class Page(msgspec.Struct, tag=True):
    rows: list[tuple[Position, bytes]]
    """In order, and each as JSON."""
    stopped_at: Position | None = None
    """Everything up to here has been looked at. None at the end of the store."""


class Refusal(msgspec.Struct, tag=True):
    status: int
    reason: str
    message: str


Request = ListStores | Locate | Read | Listen | TakeProfile
Answer = Stores | Route | Page | Tail | Profile | Refusal


class RefusedError(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.refusal = Refusal(status, reason, message)


def bad_query(message: str) -> RefusedError:
    return RefusedError(HTTPStatus.BAD_REQUEST, "BadQuery", message)


def unavailable(
    reason: Literal["Moving", "Restoring", "NotRunning", "Unreachable"], why: str
) -> RefusedError:
    return RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, reason, why)


def merged(pages: Iterable[Page], limit: int) -> Page:
    """One page from those of several partitions. It ends where the first of them stopped."""
    whole = Page([])
    for page in pages:
        stop = min(filter(None, (whole.stopped_at, page.stopped_at)), default=None)
        rows = sorted(whole.rows + page.rows, key=itemgetter(0))
        whole, size = Page([], stop), 0
        for position, row in rows:
            if stop is not None and position > stop:
                break
            if len(whole.rows) == limit or size >= PAGE_BYTES:
                whole.stopped_at = whole.rows[-1][0]
                break
            whole.rows.append((position, row))
            size += len(row)
    return whole
