"""The spellings of several partitions of a store, as those of one that takes over their rows.

Rows move with their keys as they are, so partitions can share a spelling only if it finds all their keys.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from headrace._serdes.identity.json_keys import sampled_json_text
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.row_format import encode_row
from headrace._state.speller import COUNT_ROW, FULL, LARGEST_ROW, PLAIN_TEXT, spelling_row
from headrace._state.store import Store

Samples = dict[str, Any]
"""By slot. See docs/formats.md."""


def spellings_in(store: Store) -> list[Samples]:
    first, *others = (store.get(spelling_row(number)) for number in range(store.get(COUNT_ROW) or 1))
    if first is None and store.keys(b"", AFTER_ALL_KEYS, 1):
        first = PLAIN_TEXT
    return [samples for samples in (first, *others) if samples]


def put_spellings(store: Store, spellings: list[Samples]) -> None:
    if spellings != [PLAIN_TEXT]:
        for number, samples in enumerate(spellings):
            store.put(spelling_row(number), samples)
    if len(spellings) > 1:
        store.put(COUNT_ROW, len(spellings))


def merged(spellings: Iterable[Samples]) -> list[Samples]:
    """Fewer spellings that find the same keys. Each joins the first that it agrees with."""
    kept: list[Samples] = []
    for samples in spellings:
        for place, other in enumerate(kept):
            if difference(other, samples) is None:
                kept[place] = samples | other
                break
        else:
            kept.append(samples)
    return kept


def difference(one: Samples, other: Samples) -> str | None:
    """What keeps two spellings from being one, in words."""
    for slot in sorted(one.keys() & other.keys()):
        if _manner(slot, one[slot]) != _manner(slot, other[slot]):
            return f"where one has {_shown(one[slot])} in a key, another has {_shown(other[slot])}"
    if one.keys() == other.keys():
        return None
    # A full row spells the kinds that it lacks in a way of its own, which no sample stands for.
    is_full = FULL in one or FULL in other or len(encode_row(other | one)) > LARGEST_ROW
    return "their keys have more shapes than one partition can remember" if is_full else None


def _manner(slot: str, sample: Any) -> object:
    """All of a sample that `respell` goes by."""
    if isinstance(sample, Decimal):
        return sample.as_tuple().exponent
    if isinstance(sample, dict):
        return tuple(sample)
    if type(sample) is str and sample:
        return _manner_of_json(slot, sample)
    # A list and a tuple are the same bytes, in a store and in JSON.
    return list if type(sample) is tuple else type(sample)


def _manner_of_json(slot: str, sample: str) -> object:
    if sample.startswith(("{", "[")):
        text = sampled_json_text(sample)
        return tuple(text.leaves), tuple(text.between)
    if sample.startswith('"'):
        return "\\u" in sample and slot.rstrip("/").endswith("+"), "\\/" in sample
    decimals = sample.partition(".")[2]
    return len(decimals) if decimals.isdecimal() else 0


def _shown(sample: Any) -> str:
    return "text" if type(sample) is str and not sample else f"{sample!r:.60}"
