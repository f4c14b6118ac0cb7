"""Answers queries in a thread's process.

A background thread receives them, and answers those that need no store. Reads wait for the main loop, which
alone opens, writes and closes stores, and which serves them between two of its steps.
"""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from multiprocessing.connection import Connection

import msgspec

from headrace._instance.queries.layouts import layout_for, layouts
from headrace._instance.queries.line import Asked
from headrace._instance.queries.messages import (
    GLOBAL,
    Answer,
    ListStores,
    Locate,
    Page,
    Read,
    Refusal,
    RefusedError,
    Route,
    StoreInfo,
    Stores,
    unavailable,
)
from headrace._instance.queries.owner import Owner
from headrace._instance.queries.placement import likeliest_partition, partition_count
from headrace._instance.queries.scan import read_page
from headrace._instance.queries.upgraded import committed_rows
from headrace._kafka.ownership.records import Table
from headrace._kafka.thread import StreamThread
from headrace._state.disk import Disk

# After this long, the other reads wait for another step, so that queries cannot stop the processing.
_TURN_S = 0.02

log = logging.getLogger(__name__)


class QueryDesk:
    def __init__(self, pipe: Connection, me: Owner) -> None:
        self._pipe = pipe
        self._me = me
        self._sending = threading.Lock()
        self._reads: deque[tuple[Asked, Read]] = deque()
        self._stores: _OpenStores | None = None
        threading.Thread(target=self._receive, daemon=True).start()

    @contextlib.contextmanager
    def serving(self, thread: StreamThread) -> Iterator[None]:
        self._stores = _OpenStores(thread, self._me)
        try:
            yield
        finally:
            self._stores = None
            while self._reads:
                self._reply(self._reads.popleft()[0], self._not_running)

    def serve(self) -> None:
        """For the main loop, after each step."""
        stores = self._stores
        assert stores is not None
        until = time.monotonic() + _TURN_S
        while self._reads and time.monotonic() < until:
            asked, read = self._reads.popleft()
            if time.monotonic() < asked.expires_at:
                self._reply(asked, partial(stores.read, read))

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                asked = msgspec.msgpack.decode(self._pipe.recv_bytes(), type=Asked)
                match asked.request, self._stores:
                    case _, None:
                        self._reply(asked, self._not_running)
                    case Read() as read, _:
                        self._reads.append((asked, read))
                    case Locate() as locate, _OpenStores() as stores:
                        self._reply(asked, partial(stores.locate, locate))
                    case ListStores(), _OpenStores() as stores:
                        self._reply(asked, stores.describe)

    def _not_running(self) -> Answer:
        raise unavailable("NotRunning", f"{self._me} runs no tasks just now; /status says why")

    def _reply(self, asked: Asked, work: Callable[[], Answer]) -> None:
        answer: Answer
        try:
            answer = work()
        except RefusedError as error:
            answer = error.refusal
        except Exception as error:
            log.exception("A query failed")
            answer = Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "QueryFailed", f"{self._me}: {error!r}")
        with self._sending, contextlib.suppress(OSError):
            self._pipe.send_bytes(msgspec.msgpack.encode((asked.number, answer)))


class _OpenStores:
    """Only `read` touches the thread's tasks. Its table is replaced whole, and never changed."""

    def __init__(self, thread: StreamThread, me: Owner) -> None:
        self._thread = thread
        self._plan = plan = thread.services.plan
        self._me = me
        self._layouts = layouts(plan)
        layout = thread.services.topics.layout
        self._partitions = {name: partition_count(plan, layout, name) for name in self._layouts}

    def describe(self) -> Stores:
        found = sorted(self._layouts.items())
        return Stores([StoreInfo(name, layout.type, self._partitions[name]) for name, layout in found])

    def locate(self, locate: Locate) -> Route:
        query = locate.query
        if layout_for(query, self._layouts).type == "global":
            return Route({GLOBAL: self._me})
        count, table = self._partitions[query.store], self._thread.ownership.table
        owners = {partition: _owner(table, partition) for partition in range(count)}
        return Route(owners, likeliest_partition(self._plan, query, count))

    def read(self, read: Read) -> Page:
        layout = layout_for(read.query, self._layouts)
        if read.count not in (None, self._partitions[read.query.store]):
            raise unavailable("Moving", f"the store {read.query.store!r} is changing its partition count")
        disks = {partition: self._disk(read.query.store, partition) for partition in read.partitions}
        return read_page(layout, disks, read.query)

    def _disk(self, store: str, partition: int) -> Disk:
        if partition == GLOBAL:
            tables = self._thread.services.global_tables
            if not tables.loaded:
                raise self._restoring(f"the store {store!r}", tables.remaining)
            return tables.stores[store].disk
        subject = f"partition {partition} of the store {store!r}"
        part = next(each for each in self._plan.sub_topologies if store in each.stores)
        owned = self._thread.tasks.find(part, partition)
        if owned is None:
            if partition in self._thread.tasks.hold.running:
                raise unavailable("NotRunning", f"the task that has {subject} has failed; /status says why")
            raise unavailable("Moving", f"{subject} is moving between threads")
        if owned.running is None:
            raise self._restoring(subject, owned.restore_remaining)
        return committed_rows(owned.running.stores[store])

    def _restoring(self, subject: str, remaining: int) -> RefusedError:
        progress = f", with {remaining} records to go" if remaining else ""
        return unavailable("Restoring", f"{subject} is being restored on {self._me}{progress}")


def _owner(table: Table, slot: int) -> Owner | None:
    name = table.slots[slot].owner if slot in table.slots else None
    profile = table.members[name].profile if name else None
    return Owner(profile.instance, profile.thread, *profile.address) if profile and profile.address else None
