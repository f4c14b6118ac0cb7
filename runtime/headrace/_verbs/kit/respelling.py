"""Finds how a table's store has spelled a key."""

from collections.abc import Callable
from typing import Any

from headrace._compile.plan.plan import Plan
from headrace._serdes.identity.spelling import usual_spellings
from headrace._serdes.stored.keys import encode_key
from headrace._state.speller import Speller
from headrace._state.store import Store

Spell = Callable[[Any], Any]


def stored_spelling(store: Store, plan: Plan) -> Spell:
    """For a lookup in a table, which teaches its store nothing."""
    return _as_found_in(store) if store.name in plan.placement.old_stores else Speller(store).spell


def _as_found_in(store: Store) -> Spell:
    """A store from before keys had one identity has each key as it came, so its rows have to tell."""

    def spell(key: Any) -> Any:
        if not (others := usual_spellings(key)) or store.get(encode_key(key)) is not None:
            return key
        return next((other for other in others if store.get(encode_key(other)) is not None), key)

    return spell
