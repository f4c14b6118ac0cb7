"""Hands a running task's stores on to another number of partitions.

Rows are copied a page at a time, and every change is written to the new changelog too. Both happen in the
task's own transactions, as does the note of how far the copy has got. A page holds committed rows and goes
before its transaction's changes, so the last record of a key is always its row.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from headrace._compile.plan.plan import Plan
from headrace._engine.homes import PARTITIONERS
from headrace._serdes.identity.partitioners import OURS
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, decode_number, encode_number
from headrace._state.chain import PAST_ALL_ROWS
from headrace._state.disk import Row
from headrace._state.row_format import encode_row
from headrace._state.store import Store
from headrace._verbs.moving import conflict, inherit, legacy, row_homes
from headrace.model.report import PartitionChange

if TYPE_CHECKING:
    from headrace._engine.commit import Writer

_COPIED, _LEGACY = AFTER_ALL_KEYS + b"copied", AFTER_ALL_KEYS + b"legacy"
_VETO = AFTER_ALL_KEYS + b"veto"
_FIRST_PAGE, _LARGEST_PAGE, _PAGE_BYTES = 4, 1024, 256 << 10


def forebears(partition: int, before: int, after: int) -> range:
    """The old partitions that can have had a new one's keys. A partition is a remainder of a key's hash."""
    common = math.gcd(before, after)
    return range(partition % common, before, common)


def legacies_in(store: Store) -> dict[int, Any]:
    """By old partition, the task-wide rows that a new one has yet to take over."""
    rows = store.scan(_LEGACY, _LEGACY + AFTER_ALL_KEYS)
    return {decode_number(key, len(_LEGACY)): content for key, (content,) in rows}


def why_unfit(plan: Plan, store: Store) -> str | None:
    """Why a new partition, which has been read to its end, cannot take over from the old ones."""
    if veto := store.get(_VETO):
        return (
            f"the store {store.name!r} cannot move to another partition count: {veto}. Go back to the old "
            "count, or give the store a new name and add its old one to spec.discardStores to start it afresh"
        )
    return conflict(plan, store.name, [*legacies_in(store).values()])


def take_legacies(plan: Plan, store: Store) -> None:
    legacies = legacies_in(store)
    inherit(plan, store, [*legacies.values()])
    for partition in legacies:
        store.put(_LEGACY + encode_number(partition), None)


class _Copy:
    def __init__(
        self, plan: Plan, topic_ids: Mapping[str, str], change: PartitionChange, store: Store, partition: int
    ) -> None:
        self.store = store
        self._plan = plan
        self._change, self._partition = change, partition
        self._topic = plan.changelog_topic(store.name)
        self._topic_id = topic_ids[self._topic]
        self._heirs = forebears(partition, change.after, change.before)
        self._legacy_key = _LEGACY + encode_number(partition)
        self._home_of = row_homes(plan, store.name)
        group = plan.key_group(plan.feeds(plan.stores[store.name])[0])
        self._partitioner = PARTITIONERS[plan.partitioner(group) or OURS]
        self._page = _FIRST_PAGE
        self.legacy: bytes | None = None
        """As it was last sent."""
        self.next_key, self.copied = b"", 0
        if (noted := store.get(_COPIED)) and noted[0] == self._topic_id:
            _, self.next_key, self.copied = noted

    @property
    def has_rows(self) -> bool:
        return self.next_key < PAST_ALL_ROWS

    def copy_page(self, writer: "Writer") -> tuple[int, int]:
        rows = self.store.disk.page(self.next_key, PAST_ALL_ROWS, self._page)
        self.next_key = rows[-1][0] + b"\x00" if len(rows) == self._page else PAST_ALL_ROWS
        self.send(rows, writer)
        self.copied += len(rows)
        self.store.put(_COPIED, [self._topic_id, self.next_key, self.copied])
        size = sum(len(key) + len(value or b"") for key, value in rows)
        self._page = max(1, min(self._page * 2, _LARGEST_PAGE, len(rows) * _PAGE_BYTES // (size or 1)))
        return len(rows), size

    def send(self, rows: Sequence[Row], writer: "Writer") -> None:
        parts: dict[int, list[Row]] = defaultdict(list)
        home_of, partitioner, own = self._home_of, self._partitioner, self._partition
        before, after = self._change.before, self._change.after
        try:
            for row in rows:
                if (home := home_of(row[0])) is None:
                    continue
                if partitioner(home, before) == own:
                    parts[partitioner(home, after)].append(row)
                elif row[1] is not None:
                    raise ValueError(f"it belongs in partition {partitioner(home, before)}")
        except Exception as error:
            # The task can go on. Its heirs read this, and so keep the resize from its switch.
            veto = encode_row(f"partition {own} has the row {row[0]!r:.60}, and {error}")
            parts = {heir: [(_VETO, veto)] for heir in self._heirs}
            self.next_key = PAST_ALL_ROWS
        for partition, part in parts.items():
            writer.send_changes((self._topic, partition), part)

    def send_legacy(self, writer: "Writer") -> None:
        if (row := encode_row([legacy(self._plan, self.store)])) != self.legacy:
            self.legacy = row
            for heir in self._heirs:
                writer.send_changes((self._topic, heir), [(self._legacy_key, row)])


class Bequest:
    """`plan` is the one for after the switch."""

    def __init__(
        self,
        plan: Plan,
        topic_ids: Mapping[str, str],
        changes: Iterable[PartitionChange],
        stores: Mapping[str, Store],
        partition: int,
    ) -> None:
        self._copies = {it.name: _Copy(plan, topic_ids, it, stores[it.name], partition) for it in changes}

    @property
    def has_rows(self) -> bool:
        """Whether any are still to be copied."""
        return any(copy.has_rows for copy in self._copies.values())

    @property
    def is_whole(self) -> bool:
        return all(copy.legacy is not None for copy in self._copies.values())

    @property
    def wants_commit(self) -> bool:
        return not (self.has_rows or self.is_whole)

    @property
    def progress(self) -> tuple[int, int]:
        """How many rows have been copied, and about how many there are."""
        copies = self._copies.values()
        totals = (max(it.copied, it.store.disk.estimated_rows * it.has_rows) for it in copies)
        return sum(copy.copied for copy in copies), sum(totals)

    def copy_page(self, writer: "Writer") -> tuple[int, int]:
        """Returns its rows and its bytes."""
        return next(copy for copy in self._copies.values() if copy.has_rows).copy_page(writer)

    def mirror(self, store: str, rows: Sequence[Row], writer: "Writer") -> None:
        """Takes what a commit has changed."""
        if (copy := self._copies.get(store)) is not None:
            copy.send(rows, writer)

    def send_legacies(self, writer: "Writer", is_final: bool) -> None:
        """For a commit with no work left. Time changes in each, so only the first and the last are sent."""
        if not self.has_rows and (is_final or not self.is_whole):
            for copy in self._copies.values():
                copy.send_legacy(writer)
