"""What becomes of a store's rows when it moves to another partition count. Verbs say so in `rows_of`.

A row of one key is copied as it is, to where the repartition topic will place that key. The rows of the task
itself are its *legacy*. Each new task merges the legacies of the old ones that can have had its keys.
"""

from collections.abc import Callable, Sequence
from typing import Any

import headrace._verbs.catalog  # noqa: F401
from headrace._compile.plan.plan import Plan
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_key
from headrace._serdes.values.windowed import Windowed
from headrace._state.merged_spellings import difference, merged, put_spellings, spellings_in
from headrace._state.speller import SPELLING_ROW
from headrace._state.store import Store
from headrace._verbs.kit.base import DUE_ROW, TIME_ROW
from headrace._verbs.kit.routing import home_of_keys
from headrace._verbs.kit.rows import Rows, rows_of

Legacy = dict[str, Any]
"""`rows`, a list of [key, value], and `spellings`. This is a stored format: see docs/formats.md."""

# Beside those that any step may have, they are those of the store's files and of a move itself.
_OF_NO_KEY = (
    TIME_ROW,
    DUE_ROW,
    SPELLING_ROW,
    *(AFTER_ALL_KEYS + name for name in (b"job", b"progress", b"checkpoint", b"\xff", b"copied", b"legacy")),
)
_AFRESH = "give the store a new name and add its old one to spec.discardStores to start it afresh"


def obstacle(plan: Plan, store: str) -> str | None:
    """Why the store cannot move, whatever it holds."""
    for node in (node for node in plan.graph if store in node.store_names):
        rows = rows_of(node, store)
        if why := rows.obstacle if rows else "this kind of store does not say which key each row belongs to":
            return _refusal(plan, store, why)
    return None


def row_homes(plan: Plan, store: str) -> Callable[[bytes], bytes | None]:
    """Takes a row's key. Gives the bytes whose hash is its partition, or None for a row of the task."""
    node, rows = plan.stores[store], _rows(plan, store)
    home, windowed = home_of_keys(plan, plan.key_group(plan.feeds(node)[0])), node.windowed
    of_the_task = (*_OF_NO_KEY, *rows.passing)
    by_prefix = sorted(rows.keyed.items(), key=lambda each: -len(each[0]))
    # Most rows can be told by their first byte alone.
    by_first_byte = {prefix: start for prefix, start in by_prefix if len(prefix) == 1}
    for other in (*rows.keyed, *rows.shared, *rows.vetoes, *of_the_task):
        if other not in rows.keyed or len(other) > 1:
            by_first_byte.pop(other[:1], None)

    def row_home(row_key: bytes) -> bytes | None:
        if (start := by_first_byte.get(row_key[:1])) is None:
            if row_key in rows.shared or row_key in rows.vetoes or row_key.startswith(of_the_task):
                return None
            start = next((start for prefix, start in by_prefix if row_key.startswith(prefix)), None)
            if start is None:
                raise ValueError(f"the store {store!r} has a row of an unknown kind: {row_key[:40]!r}")
        key = decode_key(row_key, start if isinstance(start, int) else start(row_key))
        return home(key.key if windowed and isinstance(key, Windowed) else key)

    return row_home


def legacy(plan: Plan, store: Store) -> Legacy:
    """Of one old partition, whose processors have been flushed."""
    rows = _rows(plan, store.name)
    found = ([key, store.get(key)] for key in (TIME_ROW, *rows.shared, *rows.vetoes))
    is_spelled = store.name not in plan.placement.old_stores
    return {
        "rows": [row for row in found if row[1] is not None],
        "spellings": spellings_in(store) if is_spelled else [],
    }


def conflict(plan: Plan, store: str, legacies: Sequence[Legacy]) -> str | None:
    """Why one new partition cannot take over from these old ones."""
    rows = _rows(plan, store)
    for key, why in rows.vetoes.items():
        if _values(legacies, key):
            return _refusal(plan, store, why)
    spellings = merged(samples for each in legacies for samples in each["spellings"])
    if len(spellings) <= rows.spellings:
        return None
    return (
        f"partitions of the store {store!r} spell their keys in different ways, and so cannot be merged: "
        f"{difference(*spellings[:2])}. Choose a multiple of the present partition count, which merges none, "
        f"or {_AFRESH}"
    )


def inherit(plan: Plan, store: Store, legacies: Sequence[Legacy]) -> None:
    """Give a new partition its own rows, before its processors are made. The legacies have no conflict."""
    for key, merge in _rows(plan, store.name).shared.items():
        if values := _values(legacies, key):
            store.put(key, merge(values))
    if times := _values(legacies, TIME_ROW):
        # The latest, so that no window reopens. Rows from where time was behind may be due at once.
        store.put(TIME_ROW, max(times))
        store.put(DUE_ROW, True)
    put_spellings(store, merged(samples for each in legacies for samples in each["spellings"]))


def _rows(plan: Plan, store: str) -> Rows:
    rows = rows_of(plan.stores[store], store)
    assert rows is not None
    return rows


def _values(legacies: Sequence[Legacy], row_key: bytes) -> list[Any]:
    return [value for each in legacies for key, value in each["rows"] if key == row_key]


def _refusal(plan: Plan, store: str, why: str) -> str:
    return (
        f"the store {store!r} of {plan.stores[store].step} cannot move to another partition count: {why}. "
        f"Go back to the old count, or {_AFRESH}"
    )
