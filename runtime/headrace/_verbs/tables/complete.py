"""The table behind `outputMode: complete`."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from headrace._compile.graph.nodes import Stateful
from headrace._serdes.records import Headers
from headrace._serdes.stored.codec import pack
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key
from headrace._state.row_format import Values
from headrace._state.walk import Walk
from headrace._verbs.kit.backlog import JOBS, Backlog
from headrace._verbs.kit.context import Context, ForwardUpdate
from headrace._verbs.kit.layouts import layout_of, table_layout
from headrace._verbs.kit.upgrades import TABLE_VALUES, values_of
from headrace._verbs.kit.verb import build
from headrace._verbs.tables.stored import StoredTable

_OLD = AFTER_ALL_KEYS + b"old"


_FEW_ROWS = 256


@dataclass(frozen=True, kw_only=True)
class Complete(Stateful):
    """A table that sends all its rows at each commit that changed one."""

    stored_as = "completeOutput"
    stores_its_input = True


class CompleteTable(StoredTable):
    """Sends every row for each commit that changed one: with it, or right after it if they are many.

    A job is a row that was deleted, or an empty list for all the rows that there are. The values that
    changed rows had are stored until those rows have been sent.
    """

    def __init__(self, node: Stateful, context: Context, forward: ForwardUpdate) -> None:
        super().__init__(node, context, forward)
        self._forward = context.isolated(forward)
        self._send = self._note
        self._before: dict[bytes, tuple[Any, int]] = {}
        self._jobs = Backlog(self.store, self.store.put, context)
        self._walk: Walk | None = None

    def _note(self, row: bytes, _key: Any, _new: Any, timestamp: int, _headers: Headers, old: Any) -> None:
        self._before.setdefault(row, (old, timestamp))

    def flush(self) -> None:
        before, self._before = self._before, {}
        current = {row_key: (self.store.get(row_key) or [None])[0] for row_key in before}
        if all(_is_same(current[row_key], old) for row_key, (old, _) in before.items()):
            return
        was_unfinished = self.context.unfinished
        for row_key, (old, timestamp) in before.items():
            if current[row_key] is not None:
                self.store.get(_OLD + row_key, may_be_on_disk=False)
                self.store.put(_OLD + row_key, [old])
            elif old is not None:
                self._jobs.add([row_key, old, timestamp])
        self._jobs.add([])
        beyond_few = islice(self.store.scan(b"", AFTER_ALL_KEYS), _FEW_ROWS, None)
        if len(before) <= _FEW_ROWS and not any(beyond_few):
            while not self.context.outbox_is_full() and self.work():
                pass
        self.context.unfinished = was_unfinished or bool(self._jobs)

    def work(self) -> bool:
        if not self._jobs:
            return False
        value = None
        if deleted := self._jobs.first:
            row_key, old, timestamp = deleted
            self._jobs.finish_first()
        else:
            self._walk = self._walk or Walk(self.store, self._jobs.progress or b"", AFTER_ALL_KEYS)
            if (row := self._walk.next()) is None:
                self._walk = None
                self._jobs.finish_first()
                return True
            row_key, (value, timestamp) = row
            self._jobs.progress, old = self._walk.position, value
            if changed := self.store.get(_OLD + row_key):
                (old,) = changed
                self.store.put(_OLD + row_key, None)
        self.context.guarded_result(self._forward, decode_key(row_key), value, timestamp, None, old)
        return True


def _is_same(new: Any, old: Any) -> bool:
    """By their bytes, as == fails on an array, and overlooks a change in a number's digits."""
    return pack(new) == pack(old)


build.register(Complete, CompleteTable)
layout_of.register(Complete, table_layout)
values_of.register(
    Complete,
    lambda node, store: {**TABLE_VALUES, _OLD: Values(len(_OLD), ((0,),)), JOBS: Values(None, ((1,),))},
)
