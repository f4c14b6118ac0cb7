"""Turns the records of a user's topic into the rows of a store that mirrors it."""

from collections.abc import Callable, Sequence

from headrace._compile.graph.nodes import GlobalSource, Reader
from headrace._engine.decoding import decoder_for
from headrace._engine.reshaped_rows import ReshapedRows
from headrace._serdes.records import RawRecord
from headrace._serdes.stored.envelope import NOT_A_RECORD
from headrace._serdes.stored.keys import encode_key
from headrace._state.disk import Row
from headrace._state.row_format import encode_row
from headrace._state.speller import Speller
from headrace._state.store import Store
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.failures import too_deep


def row_decoder(node: Reader, context: Context, store: Store) -> Callable[[Sequence[RawRecord]], list[Row]]:
    """For a store that is filled straight from a user's topic. A bad record fails, or is left out."""
    if not isinstance(node, GlobalSource):
        return _plain_rows(node, context, store)
    to_rows = ReshapedRows(node, context, store).of if node.steps else _plain_rows(node, context, store)

    def counted(records: Sequence[RawRecord]) -> list[Row]:
        context.plan.meters.taken[node.id] += len(records)
        return to_rows(records)

    return counted


def _plain_rows(node: Reader, context: Context, store: Store) -> Callable[[Sequence[RawRecord]], list[Row]]:
    decode = decoder_for(node, context)
    found: list[Row] = []
    skips = context.plan.skips
    respells = store.name not in context.plan.placement.old_stores
    # What it learns is loaded with the rows.
    speller = Speller(store, lambda row_key, row: found.append((row_key, encode_row(row))))

    def rows(records: Sequence[RawRecord]) -> list[Row]:
        nonlocal found
        found = []
        for key, value, timestamp, context.record in decode(skips.without(records)):
            if timestamp == NOT_A_RECORD:
                context.recover(value, 0, 0)
            elif key is not None:
                try:
                    row_key = encode_key(speller.spell(key) if respells else key)
                    found.append((row_key, None if value is None else encode_row([value, timestamp])))
                except RecursionError:
                    context.recover(too_deep(), 0, 0)
        # Every thread reads these records, and outside any transaction, so none is dead-lettered.
        context.outbox.clear()
        return found

    return rows
