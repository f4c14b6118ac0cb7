"""A task as it would be with nothing counted: the yardstick of this benchmark, and no part of the product."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from headrace._compile.plan.plan import SubTopology
from headrace._engine import wiring
from headrace._engine.entrances import entrances
from headrace._state.largest_rows import LargestRows
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.verb import build


class _NoLargestRows(LargestRows):
    def note(self, *_: Any) -> None:
        pass


class _DirectWiring(wiring.Wiring):
    """Each node calls the next, with no gate between them. It cannot do calls, joins or processors."""

    def __init__(self, sub_topology: SubTopology, context: Context) -> None:
        context.plan.steps.exits = set()
        for store in context.stores.values():
            store.largest = _NoLargestRows()
        self._context, self._taps, self._children = context, (), defaultdict(list)
        self.lookahead, processors = None, {}
        for node in reversed(sub_topology.nodes):
            built: Any = (
                self._chain(node) if wiring._transforms(node) else build(node, context, self._below(node))
            )
            if isinstance(built, TaskProcessor):
                processors[node.id], (built,) = built, entrances(node, built, context)
            self._children[node.parents[0]].insert(0, wiring._Child(node, built))
        self.processors = dict(reversed(processors.items()))


@contextlib.contextmanager
def unmetered() -> Iterator[None]:
    """For the tasks that are made inside."""
    with patch("headrace._engine.task.Wiring", _DirectWiring):
        yield
