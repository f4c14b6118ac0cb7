"""A key as a serde's bytes, however it was spelled."""

import contextlib
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from headrace._serdes.identity.equality import Identity, identity, key_bytes, natural
from headrace._serdes.serdes import KEY_SERDES, Coder
from headrace._serdes.values.digits import Digits
from headrace._serdes.values.plain import plain

Encode = Callable[[Any], bytes]

_NUMBERS = (float, Decimal, Digits)


def key_encoder(serde: Coder) -> Encode:
    """Writes a key so that it is the same key when it is read back: 7.0 as the text 7, "7" as a long."""
    encode, accepts = serde.encode, serde.accepts
    if serde is KEY_SERDES["string"]:

        def as_text(key: Any) -> bytes:
            if type(key) is str:
                return key.encode()
            is_number = type(key) in _NUMBERS or type(plain(key)) is float
            return key_bytes(key) if is_number else encode(key)

        return as_text
    if accepts is None:
        return encode
    if accepts is bytes:
        return lambda key: encode(key.encode() if type(key) is str else key)
    return lambda key: encode(key if type(key) is accepts else natural(identity(key)))


def home_encoder(serde: Coder) -> Encode:
    """Gives the bytes that choose a key's partition. They are the same for all spellings of the key.

    For an ordinary key they are what a producer with this serde writes, so that Java's partitioner agrees.
    """
    if serde is KEY_SERDES["string"] or serde is KEY_SERDES["bytes"]:
        return key_bytes
    encode, accepts = serde.encode, serde.accepts

    def home(key: Any) -> bytes:
        with contextlib.suppress(Exception):
            if type(key) is int:
                return encode(key)
        with contextlib.suppress(TypeError):
            found = identity(key)
            for spelling in (natural, _sorted):
                # A serde may refuse the key, which no record of its topic can then have.
                with contextlib.suppress(Exception):
                    spelled = spelling(found)
                    if accepts is None or not isinstance(spelled, bool):
                        return encode(spelled)
        return key_bytes(key)

    return home


def _sorted(key: Identity) -> Identity:
    if isinstance(key, dict):
        return {name: _sorted(key[name]) for name in sorted(key)}
    return [*map(_sorted, key)] if isinstance(key, list) else key
