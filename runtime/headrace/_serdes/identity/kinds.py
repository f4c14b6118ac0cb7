"""The kinds of key that have several spellings. A key's kind follows from its identity alone."""

import datetime as dt
import math
import re
from typing import Any
from uuid import UUID

import msgspec

from headrace._serdes.identity.equality import FRACTION, MARKS, OPENERS, WHOLE, Identity
from headrace._serdes.values.windowed import Windowed

TEXT = "text"
_HEX = "[0-9a-f]"
PATTERNS = {
    "whole": WHOLE.pattern,
    "fraction": FRACTION.pattern,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "date": "[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "datetime": "[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.+Z-]+",
    "time": "[0-9]{2}:[0-9]{2}:[0-9:.+Z-]+",
    "boolean": "true|false",
    "nonfinite": "NaN|-?Infinity",
}
_KINDS = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()))

OF_ANY_KIND = "|".join(PATTERNS.values())
PLAIN_PATTERN = rf"(?![{{\[]|(?:{OF_ANY_KIND})\Z).*"

# A text that starts with no mark, is none of these words, and has another length is plain.
WORDS = frozenset({"true", "false", "NaN", "Infinity"})
UUID_LENGTH = 36
_OF_ONE_KIND = frozenset({int, bool, type(None), UUID, dt.date, dt.datetime})


def kind_of(text: str) -> str:
    found = _KINDS.fullmatch(text)
    return found.lastgroup or TEXT if found else TEXT


def outline(key: Any) -> object:
    """Equal for keys of the same kinds and types in the same order. None where that is not quickly told."""
    given = type(key)
    if given is str:
        if key[:1] not in MARKS and len(key) != UUID_LENGTH and key not in WORDS:
            return TEXT
        return None if key.startswith(OPENERS) else kind_of(key)
    if given in _OF_ONE_KIND:
        return given
    if given is tuple or given is list:
        parts = (given, *map(outline, key))
    elif given is dict:
        parts = (tuple(key), *map(outline, key.values()))
    elif given is Windowed:
        parts = (given, outline(key.key))
    elif given is bytes:
        parts = (given, outline(key.decode(errors="surrogateescape")))
    elif given is float and key and math.isfinite(key):
        return given, key.is_integer()
    else:
        return None
    return None if None in parts else parts


def shape_of(key: Identity) -> str:
    """A composite's fields and items at every depth, without their values."""
    return "=" + msgspec.json.encode(_skeleton(key), order="sorted").decode()


def _skeleton(key: Identity) -> object:
    if isinstance(key, dict):
        return {name: _skeleton(part) for name, part in key.items()}
    return [*map(_skeleton, key)] if isinstance(key, list) else 0
