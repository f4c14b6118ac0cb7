"""Lets the effects of one record be taken back, so that a skipped record leaves nothing behind."""

from collections.abc import Callable
from typing import Any

Journal = list[tuple[Callable[..., object], tuple[Any, ...]]]
"""Calls that each undo one change, oldest first."""


def undo(journal: Journal, keep: int = 0) -> None:
    while len(journal) > keep:
        action, arguments = journal.pop()
        action(*arguments)
