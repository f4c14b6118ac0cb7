"""Takes a query to the threads that own the store's partitions, and joins their answers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from headrace._instance.queries.line import QueryLine
from headrace._instance.queries.messages import (
    Answer,
    ListStores,
    Locate,
    Page,
    Query,
    Read,
    Refusal,
    RefusedError,
    Request,
    Route,
    Stores,
    merged,
    unavailable,
)
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.peers import ask_peer
from headrace._instance.queries.token import Token

Lines = Callable[[], Mapping[int, QueryLine]]
"""To this instance's threads, by number."""
_A = TypeVar("_A", Stores, Route, Page)

_LOCATE_S, _READ_S, _PEER_S = 2, 5, 6
# Long enough to learn of a new owner, and too short to hide an outage.
_RETRY_FOR_S, _RETRY_EVERY_S = 1.0, 0.1
_OWNERS_AT_ONCE = 8


class Router:
    """Its methods raise RefusedError."""

    def __init__(self, instance: str, lines: Lines, token: Token) -> None:
        self._instance = instance
        self._lines = lines
        self._token = token

    def stores(self) -> Stores:
        return self._ask_any_thread(ListStores(), Stores)

    def page(self, query: Query) -> Page:
        give_up_at = time.monotonic() + _RETRY_FOR_S
        while True:
            try:
                return self._follow(self._ask_any_thread(Locate(query), Route), query)
            except RefusedError as error:
                may_be_stale = error.refusal.reason in ("Moving", "Unreachable", "NotRunning")
                if not may_be_stale or time.monotonic() > give_up_at:
                    raise
            time.sleep(_RETRY_EVERY_S)

    def read_here(self, read: Read) -> Page:
        if (line := self._lines().get(read.thread)) is None:
            raise unavailable("NotRunning", f"thread {read.thread} of {self._instance} has stopped")
        return _expect(line.ask(read, _READ_S), Page)

    def _follow(self, route: Route, query: Query) -> Page:
        if route.likeliest is not None:
            page = self._read(route, [route.likeliest], query)
            if page.rows or len(route.owners) == 1:
                return page
        return self._read(route, route.owners, query)

    def _read(self, route: Route, partitions: Iterable[int], query: Query) -> Page:
        by_owner: dict[Owner, list[int]] = defaultdict(list)
        for partition in partitions:
            if (owner := route.owners[partition]) is None:
                raise unavailable(
                    "Moving", f"partition {partition} of the store {query.store!r} has no owner"
                )
            by_owner[owner].append(partition)

        def read(owner: Owner) -> Page:
            request = Read(query, owner.thread, by_owner[owner], len(route.owners))
            if owner.instance == self._instance:
                return self.read_here(request)
            return _expect(ask_peer(owner, request, self._token, _PEER_S), Page)

        with ThreadPoolExecutor(_OWNERS_AT_ONCE) as pool:
            return merged(pool.map(read, by_owner), query.limit)

    def _ask_any_thread(self, request: Request, kind: type[_A]) -> _A:
        failure = unavailable("NotRunning", f"{self._instance} runs no thread; ask another instance")
        for line in self._lines().values():
            try:
                return _expect(line.ask(request, _LOCATE_S), kind)
            except RefusedError as error:
                if error.refusal.reason not in ("NotRunning", "Unreachable"):
                    raise
                failure = error
        raise failure


def _expect(answer: Answer, kind: type[_A]) -> _A:
    if isinstance(answer, Refusal):
        raise RefusedError(answer.status, answer.reason, answer.message)
    assert isinstance(answer, kind)
    return answer
