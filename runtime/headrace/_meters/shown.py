"""Keys and values as text for people, whatever they are."""

import contextlib
from typing import Any

import msgspec

from headrace._serdes.serdes import KEY_SERDES

KEY_LENGTH, VALUE_LENGTH = 200, 2000


def shown(data: Any, most: int = VALUE_LENGTH) -> str:
    """JSON, cut short if it is long. It never raises, since looking at a record must not make it fail."""
    text = _as_json(data)[: most * 4 + 4].decode(errors="replace")
    return text if len(text) <= most else f"{text[:most]}…"


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _as_json(data: Any) -> bytes:
    try:
        return KEY_SERDES["json"].encode(data)
    except Exception:
        with contextlib.suppress(Exception):
            return msgspec.json.encode(repr(data))
    return msgspec.json.encode(f"<{type(data).__name__}>")
