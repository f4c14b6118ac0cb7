"""How one partition of a store spells its keys, remembered in a row of its own."""

import re
from collections.abc import Callable
from typing import Any

from headrace._meters.hot_keys import Sample
from headrace._serdes.identity.equality import MARKS, identity, natural
from headrace._serdes.identity.json_keys import json_text
from headrace._serdes.identity.kinds import PATTERNS, PLAIN_PATTERN, TEXT, UUID_LENGTH, WORDS, outline
from headrace._serdes.identity.spelling import respell
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._state.row_format import encode_row
from headrace._state.store import Store

SPELLING_ROW = AFTER_ALL_KEYS + b"spelling"
COUNT_ROW = SPELLING_ROW + b"s"
"""How many spellings a store has, if it may have several and does."""

# Keys whose fields keep changing must not grow the row for ever.
LARGEST_ROW, FULL = 64 << 10, "full"
# Plain text is what most stores have, and alone it needs no row.
PLAIN_TEXT = {f" {TEXT}": ""}
_MOST_OUTLINES, _MOST_PATTERNS = 256, 8


def spelling_row(number: int) -> bytes:
    return SPELLING_ROW + b"%d" % number if number else SPELLING_ROW


class _RowFull(Exception):
    pass


class Speller:
    """`keep` takes the row when it has learnt a kind. Without it, a kind that is new stays as it is."""

    def __init__(
        self, store: Store, keep: Callable[[bytes, Any], None] | None = None, row_key: bytes = SPELLING_ROW
    ) -> None:
        self._store = store
        self._keep = keep
        self._row_key = row_key
        self._forget()

    def spell(self, key: Any, learns: bool = True) -> Any:
        """Returns the very same object if the store spells it so."""
        if type(key) is str:
            if self._text_passes and key[:1] not in MARKS and len(key) != UUID_LENGTH and key not in WORDS:
                return key
            if self._matches(key):
                return key
        if (seen := outline(key)) in self._passing:
            return key
        self._is_typical, self._learns = True, learns and self._keep is not None
        try:
            spelled = respell(key, self._sample)
        except _RowFull:
            return natural(identity(key))
        except (TypeError, ValueError):
            # It cannot be written as text, so it has no other spelling.
            return key
        if spelled is key and self._is_typical:
            self._let_pass(key, seen)
        return spelled

    def before(self, receiver: Callable[..., None], sample: Sample | None) -> Callable[..., None]:
        """Wraps what takes a stream's records. It also does the work of `sampling`, to spare them a call."""
        spell, left = self.spell, 1

        def receive(key: Any, value: Any, timestamp: int, headers: Any) -> None:
            nonlocal left
            # As in `spell`, to spare most records a call.
            if type(key) is not str:
                if type(key) not in self._passing:
                    key = spell(key)
            elif key[:1] in MARKS:
                if not self._matches(key):
                    key = spell(key)
            elif not self._text_passes or len(key) == UUID_LENGTH or key in WORDS:
                key = spell(key)
            if sample is not None and not (left := left - 1):
                left = sample(key)
            return receiver(key, value, timestamp, headers)

        return receive

    def _forget(self) -> None:
        self._samples: dict[str, Any] = {}
        # These say quickly that a key is spelled as an earlier one that needed no change.
        self._text_passes = False
        self._passing: set[object] = set()
        self._patterns: list[str] = []
        self._matches: Callable[[str], object] = re.compile("(?!)").fullmatch

    def _let_pass(self, key: Any, seen: object) -> None:
        if seen is not None and len(self._passing) < _MOST_OUTLINES:
            self._passing.add(seen)
        self._text_passes |= seen == TEXT
        if type(key) is str and len(self._patterns) < _MOST_PATTERNS:
            found = identity(key)
            is_scalar = isinstance(found, str)
            pattern = PATTERNS.get(str(seen), PLAIN_PATTERN) if is_scalar else json_text(key, found).pattern()
            if pattern not in self._patterns:
                self._patterns.append(pattern)
                self._matches = re.compile("|".join(self._patterns)).fullmatch

    def _sample(self, place: str, kind: str, own: Any) -> Any:
        slot = f"{place} {kind}"
        if slot not in self._samples:
            has_row = self._read_row()
            if slot not in self._samples:
                if FULL in self._samples:
                    raise _RowFull
                if not self._learns:
                    self._is_typical = False
                    return own if has_row else PLAIN_TEXT.get(slot, own)
                self._learn(slot, own, has_row)
        sample = self._samples[slot]
        self._is_typical &= type(sample) is type(own)
        return sample

    def _read_row(self) -> bool:
        # The record at hand may be skipped, and with it what it taught the store.
        if self._store.journal is not None:
            self._store.journal.append((self._forget, ()))
        row = self._store.get(self._row_key)
        self._samples = (row or {}) | self._samples
        return row is not None or self._row_key != SPELLING_ROW

    def _learn(self, slot: str, own: Any, has_row: bool) -> None:
        assert self._keep is not None
        if not (has_row or self._samples) and any(self._store.scan(b"", AFTER_ALL_KEYS)):
            self._samples = PLAIN_TEXT
        grown = {slot: own} | self._samples
        is_full = len(encode_row(grown)) > LARGEST_ROW
        self._samples = self._samples | {FULL: True} if is_full else grown
        if has_row or self._samples != PLAIN_TEXT:
            self._keep(self._row_key, self._samples)
        if is_full:
            raise _RowFull
