"""Keys that are JSON text, taken apart so that they can be written again as their producer wrote them."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from headrace._serdes.identity.equality import Identity, natural, parse_composite
from headrace._serdes.identity.kinds import OF_ANY_KIND, PATTERNS, TEXT, kind_of

Path = tuple[str | int, ...]

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"(\s*:)?|-?[0-9][0-9.eE+-]*|true|false|null')
_BARE = ("whole", "fraction", "boolean")
_PLAIN_TOKEN = rf'"(?![{{\[]|(?:{OF_ANY_KIND})")[ !#-.0-\[\]-~]*"'


class JsonText(NamedTuple):
    text: str
    leaves: dict[Path, str]
    """Each scalar as it is written, in order."""
    between: list[str]
    """What stands before, between and after them."""

    def with_leaves(self, leaves: list[str]) -> str:
        return "".join(map(str.__add__, self.between, [*leaves, ""]))

    def pattern(self) -> str:
        """Matches texts that are spelled as this one is, though not all of them."""
        between = [*map(re.escape, self.between)]
        return self._replace(between=between).with_leaves([*map(_leaf_pattern, self.leaves.values())])


def json_text(key: Any, found: Identity) -> JsonText:
    """The key if it is JSON text, and else its identity as such."""
    text = key.decode() if type(key) is bytes else key
    return (type(text) is str and _take_apart(text)) or sampled_json_text(
        msgspec.json.encode(natural(found)).decode()
    )


@functools.lru_cache(maxsize=256)
def sampled_json_text(text: str) -> JsonText:
    parts = _take_apart(text)
    assert parts is not None
    return parts


def write_leaf(leaf: str | None, token: str | None, sample_of: Callable[[str, str], str]) -> str:
    """`token` is how the key at hand writes the leaf, if it is text."""
    if leaf is None:
        return "null"
    kind = kind_of(leaf)
    # Each is a kind of its own, since only such a leaf shows how its producer writes it.
    decimals = len(leaf.partition(".")[2]) if kind == "fraction" else ""
    slot = f'"{kind}{decimals}{"" if leaf.isascii() else "+"}{"/" if "/" in leaf else ""}'
    sample = sample_of(slot, token or (leaf if kind in _BARE else json.dumps(leaf, ensure_ascii=False)))
    if sample.startswith('"') or kind not in _BARE:
        quoted = json.dumps(leaf, ensure_ascii="\\u" in sample and not leaf.isascii())
        return quoted.replace("/", "\\/") if "\\/" in sample else quoted
    digits = sample.partition(".")[2]
    if not digits.isdecimal() or "e" in leaf:
        return leaf
    whole, _, fraction = leaf.partition(".")
    return f"{whole}.{fraction.ljust(len(digits), '0')}"


def _take_apart(text: str) -> JsonText | None:
    """None for a text that names a field twice."""
    tokens = [token for token in _TOKEN.finditer(text) if not token[1]]
    paths = list(_paths(parse_composite(text), ()))
    if len(paths) != len(tokens):
        return None
    starts, ends = [*(token.start() for token in tokens), len(text)], [0, *(token.end() for token in tokens)]
    between = [text[end:start] for end, start in zip(ends, starts, strict=True)]
    return JsonText(text, {path: token[0] for path, token in zip(paths, tokens, strict=True)}, between)


def _paths(data: Any, path: Path) -> Iterator[Path]:
    if isinstance(data, dict | list):
        for step, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _paths(part, (*path, step))
    else:
        yield path


def _leaf_pattern(token: str) -> str:
    quote = '"' if token.startswith('"') else ""
    kind = kind_of(token.strip('"'))
    if kind == TEXT and re.fullmatch(_PLAIN_TOKEN, token):
        return _PLAIN_TOKEN
    return re.escape(token) if kind in (TEXT, "fraction") else f"{quote}(?:{PATTERNS[kind]}){quote}"
