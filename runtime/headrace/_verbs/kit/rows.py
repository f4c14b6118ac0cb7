"""Whom each row of a store belongs to, so that the store can move to another partition count."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from headrace._compile.graph.nodes import Node

KeyStart = int | Callable[[bytes], int]
"""Where in a row's key the encoded record key starts, or a function of the row's key that says so."""
Merge = Callable[[Sequence[Any]], Any]
"""Makes one value of those that a task-wide row has in several partitions. It is given at least one."""

KEY_FIRST: Mapping[bytes, KeyStart] = {bytes([tag]): 0 for tag in range(1, 8)}
"""For rows that have no prefix, so that their first byte is the tag of an encoded key."""


@dataclass(frozen=True)
class Rows:
    """Event time, spellings and a Backlog's jobs are known to all, and need not be named."""

    keyed: Mapping[bytes, KeyStart]
    """By their prefix, the rows that belong to one record key. They are copied as they are."""
    shared: Mapping[bytes, Merge] = field(default_factory=dict)
    """By their whole key, the rows that belong to the task."""
    passing: tuple[bytes, ...] = ()
    """The prefixes of rows that exist only while the task has work left. A move waits until it has none."""
    spellings: int = 1
    """In how many ways one partition can spell a kind of key, and still find them all."""
    obstacle: str | None = None
    """Why this node's store cannot move, and what to do instead."""
    vetoes: Mapping[bytes, str] = field(default_factory=dict)
    """The same, by the key of a task-wide row that says so by being there."""


@singledispatch
def rows_of(node: Node, store: str) -> Rows | None:
    """Each kind of node that has a store registers it. A store with None is never moved."""
    return None


def table_rows(node: Node, store: str) -> Rows:
    """For a store with one row under each key."""
    return Rows(KEY_FIRST)
