"""Takes the records of a global table's topic through the steps that reshape it.

With a new key, several of the topic's rows may claim one key. The latest holds it, whatever order the
partitions are read in, and the others wait in rows of their own in case it leaves. See docs/formats.md.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from headrace._compile.graph.nodes import GlobalSource
from headrace._engine.decoding import decoder_for
from headrace._serdes.identity.equality import identity, natural
from headrace._serdes.records import Headers, RawRecord
from headrace._serdes.stored.codec import UNSTORABLE
from headrace._serdes.stored.envelope import NOT_A_RECORD
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_number, encode_key, encode_number
from headrace._state.disk import Row
from headrace._state.row_format import encode_row
from headrace._state.speller import Speller
from headrace._state.store import Store
from headrace._verbs.kit.codegen import FunctionWriter
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import StepError

_CLAIM_OF, _CLAIMS = AFTER_ALL_KEYS + b"K", AFTER_ALL_KEYS + b"N"
_STATEMENTS = {
    "filter": "if not {}: value = None",
    "map_values": "value = {}",
    "select_key": "key = {}",
    "map": "key, value = {}",
}


class ReshapedRows:
    def __init__(self, node: GlobalSource, context: Context, store: Store) -> None:
        self._node = node
        self._context = context
        self._store = store
        self._decode = decoder_for(node, context)
        self._reshape = _compile(node, context)
        self._batch = store
        """Holds the writes of the records at hand, which later ones among them must see."""
        respells = store.name not in context.plan.placement.old_stores
        speller = Speller(store, lambda row_key, row: self._batch.put(row_key, row))
        self._spell: Callable[[Any], Any] = speller.spell if respells else lambda key: key

    def of(self, records: Sequence[RawRecord]) -> list[Row]:
        context, self._batch = self._context, Store(self._store.name, self._store.disk)
        for key, value, timestamp, record in self._decode(context.plan.skips.without(records)):
            context.record = record
            if timestamp == NOT_A_RECORD:
                context.recover(value, 0, 0)
            elif key is not None:
                context.guarded(self._take, key, value, timestamp, record.headers())
        # Every thread reads these records, and outside any transaction, so none is dead-lettered.
        context.outbox.clear()
        return self._batch.changes()

    def _take(self, key: Any, value: Any, timestamp: int, headers: Headers) -> None:
        own_key = _own_key(key) if self._node.rekeys else None
        new_key, value = self._reshape(key, value, timestamp, headers)
        row = None if new_key is None or value is None else [value, timestamp]
        try:
            encode_row(row)
            row_key = b"" if row is None and own_key else encode_key(self._spell(new_key))
        except UNSTORABLE as error:
            raise StepError(self._node.steps[-1].step, "cannot store the row") from error
        if own_key is None:
            # A row that was never kept needs no deletion on the disk.
            if row is not None or self._batch.get(row_key) is not None:
                self._batch.put(row_key, row)
            return
        self._withdraw(own_key)
        if row is not None:
            self._claim(own_key, row_key, row)

    def _claim(self, own_key: bytes, row_key: bytes, row: list[Any]) -> None:
        batch, claim = self._batch, _CLAIMS + row_key + encode_number(row[1]) + own_key
        batch.put(_CLAIM_OF + own_key, [row_key, row[1]])
        if (held := batch.get(row_key)) is not None:
            holder, _ = self._latest_claim(row_key)
            if holder > claim:
                return batch.put(claim, row[:1])
            batch.put(holder, held[:1])
        batch.put(claim, [])
        return batch.put(row_key, row)

    def _withdraw(self, own_key: bytes) -> None:
        batch = self._batch
        if (claimed := batch.get(_CLAIM_OF + own_key)) is None:
            return
        row_key, timestamp = claimed
        claim = _CLAIMS + row_key + encode_number(timestamp) + own_key
        was_holder = not batch.get(claim)
        batch.put(claim, None)
        batch.put(_CLAIM_OF + own_key, None)
        if was_holder:
            heir, waiting = self._latest_claim(row_key)
            batch.put(row_key, waiting and [*waiting, decode_number(heir, len(_CLAIMS + row_key))])
            if waiting:
                batch.put(heir, [])

    def _latest_claim(self, row_key: bytes) -> tuple[bytes, list[Any] | None]:
        prefix = _CLAIMS + row_key
        return next(self._batch.scan(prefix, prefix + AFTER_ALL_KEYS, reverse=True), (b"", None))


def _own_key(key: Any) -> bytes:
    """The same for every spelling of the key in the topic."""
    with contextlib.suppress(TypeError, ValueError):
        key = natural(identity(key))
    return encode_key(key)


def _compile(node: GlobalSource, context: Context) -> Callable[..., tuple[Any, Any]]:
    writer = FunctionWriter(context)
    for step in node.steps:
        assert step.function is not None
        writer.line("if value is None: return key, None")
        with writer.blaming(step.step):
            writer.line(_STATEMENTS[step.kind].format(writer.call(step.function)))
    writer.line("return key, value")
    return writer.finish()
