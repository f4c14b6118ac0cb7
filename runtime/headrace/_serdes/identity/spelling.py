"""Spells each kind of key one way, so that keys which are one have the same bytes in a store.

The way is that of the first key of its kind, so data that has one spelling passes as it is. A slot names a
kind, such as whole numbers, at one place in a composite. Slots and their samples are a stored format: see
docs/formats.md.
"""

import contextlib
import copy
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from operator import is_
from typing import Any

import msgspec

from headrace._serdes.identity.equality import (
    OPENERS,
    Identity,
    attribute_names,
    identity,
    key_text,
    natural,
    parse_composite,
    parts_of,
)
from headrace._serdes.identity.json_keys import json_text, sampled_json_text, write_leaf
from headrace._serdes.identity.kinds import TEXT, kind_of, outline, shape_of
from headrace._serdes.values.plain import plain
from headrace._serdes.values.windowed import Windowed

Sample = Callable[[str, str, Any], Any]
"""Takes a place, a kind, and a sample of how the key at hand spells it. Gives the sample to follow."""

_SCALARS = frozenset({str, int, bool, float, bytes, Decimal})


def respell(key: Any, sample_of: Sample, place: str = "") -> Any:
    """Returns the very same object if it is spelled as the samples are."""
    if key is None:
        return None
    given = type(key)
    if given is str or given is bytes:
        text = key if given is str else key.decode(errors="surrogateescape")
        if not text.startswith(OPENERS) or (parsed := parse_composite(text)) is None:
            return _scalar(key, text, sample_of, place)
        return _composite(key, parsed, sample_of, place)
    if given not in _SCALARS and (parts := parts_of(key)) is not None:
        return _composite(key, parts, sample_of, place)
    found = identity(key)
    if isinstance(found, str):
        return _scalar(key if isinstance(key, float) else plain(key), found, sample_of, place)
    simple = plain(key)
    return _composite(simple, natural(found) if simple is key else simple, sample_of, place)


def usual_spellings(key: Any) -> list[Any]:
    """The likeliest other ways in which a store with no samples may have a key."""
    if outline(key) == TEXT:
        return []
    try:
        found = identity(key)
    except (TypeError, ValueError):
        return []
    others = [natural(found), key_text(key)]
    if type(others[0]) is int and abs(others[0]) < 2**53:
        others.append(float(others[0]))
    return [other for other in others if type(other) is not type(key) or other != key]


def _scalar(key: Any, text: str, sample_of: Sample, place: str) -> Any:
    kind = kind_of(text)
    given = type(key)
    sample = sample_of(place, kind, key[:0] if given is str or given is bytes else plain(key))
    wanted = type(sample)
    if wanted is given and (given is str or given is int or given is bytes or given is bool):
        return key
    spelled = _convert(text, sample)
    return key if type(spelled) is given and repr(spelled) == repr(key) else spelled


def _convert(text: str, sample: Any) -> Any:
    """A function of the text and the sample alone. A key that the sample's type cannot hold stays text."""
    wanted = type(sample)
    if wanted is bytes:
        return text.encode(errors="surrogateescape")
    for source in () if wanted is str else (text, natural(text)):
        with contextlib.suppress(ValueError, TypeError, ArithmeticError):
            if wanted is Decimal:
                spelled = _like_decimal(Decimal(text), sample)
            elif wanted is int or wanted is float:
                spelled = wanted(text)
            else:
                spelled = msgspec.convert(source, wanted)
            if identity(spelled) == text:
                return spelled
    return text if text.isascii() else natural(text)


def _like_decimal(number: Decimal, sample: Decimal) -> Decimal:
    with contextlib.suppress(ArithmeticError):
        if (padded := number.quantize(sample)) == number:
            return padded
    return number


def _composite(key: Any, parts: Any, sample_of: Sample, place: str) -> Any:
    is_text = type(key) is str or type(key) is bytes
    if isinstance(parts, dict):
        if not all(type(name) is str for name in parts):
            parts = {_name(name): part for name, part in parts.items()}
        kind = "{" + ",".join(sorted(parts))
    else:
        kind = "["
    sample = sample_of(place, kind, key[:0] if is_text else _emptied(key))
    if type(sample) is str or type(sample) is bytes:
        text = _as_json_text(key, identity(parts), sample_of, place)
        spelled = text if type(sample) is str else text.encode()
        return key if is_text and spelled == key else spelled
    if isinstance(parts, dict):
        fields = {name: respell(part, sample_of, f"{place}.{name}") for name, part in parts.items()}
        alike = type(key) is type(sample) and (not isinstance(key, dict) or [*key] == [*sample])
        return (
            key if alike and all(map(is_, fields.values(), parts.values())) else _object_like(sample, fields)
        )
    items = [respell(part, sample_of, f"{place}[{index}") for index, part in enumerate(parts)]
    return key if type(key) is type(sample) and all(map(is_, items, parts)) else _array_like(sample, items)


def _name(name: Any) -> str:
    return name if type(name) is str else key_text(name)


def _emptied(key: Any) -> Any:
    if isinstance(key, dict):
        return dict.fromkeys(key)
    if isinstance(key, Windowed):
        return Windowed(None, 0, 0)
    return type(key)() if type(key) in (list, tuple, set, frozenset) else copy.deepcopy(key)


def _object_like(sample: Any, fields: dict[str, Any]) -> Any:
    if isinstance(sample, Windowed):
        return Windowed(**fields)
    if (names := attribute_names(sample)) is not None:
        built = copy.copy(sample)
        for name, attribute in names.items():
            object.__setattr__(built, attribute, fields[name])
        return built
    names_in_order = sample if isinstance(sample, dict) else sorted(fields)
    if {*map(_name, names_in_order)} != fields.keys():
        names_in_order = sorted(fields)
    return {name: fields[_name(name)] for name in names_in_order}


def _array_like(sample: Any, items: list[Any]) -> Any:
    if isinstance(sample, set | frozenset):
        with contextlib.suppress(TypeError):
            if identity(built := type(sample)(items)) == identity(items):
                return built
    if len(getattr(sample, "_fields", ())) == len(items) > 0:
        return type(sample)(*items)
    return tuple(items) if isinstance(sample, tuple) else items


def _as_json_text(key: Any, found: Identity, sample_of: Sample, place: str) -> str:
    """The sample gives the order of fields and what stands between them, and each leaf has its own."""
    given = json_text(key, found)
    layout = sampled_json_text(sample_of(place, shape_of(found), given.text))
    leaves = []
    for path in layout.leaves:
        leaf: Any = found
        for step in path:
            leaf = leaf[step]
        here = place + "".join(f".{step}" for step in path)
        token = given.leaves.get(path)
        if not (leaf is None or isinstance(leaf, str)):
            # A text within the text that is JSON too.
            leaf = _as_json_text(token and msgspec.json.decode(token), leaf, sample_of, here + '"')
            leaves.append(msgspec.json.encode(leaf).decode())
        else:
            leaves.append(write_leaf(leaf, token, partial(sample_of, here)))
    return layout.with_leaves(leaves)
