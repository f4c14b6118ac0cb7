"""How a verb's module makes itself known. See docs/new-verbs.md."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from headrace._compile.graph.nodes import Node
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.scope import Scope
from headrace.model.base import Model, Name

Receiver = Callable[..., None]
Built = TaskProcessor | Receiver | list[Receiver]
"""A processor, or what takes the records of the node's parent, or of each of its parents."""


@dataclass(frozen=True)
class Verb:
    """A verb of the manifest. A module lists its own in `VERBS`."""

    name: str
    argument: Any
    """The type of what a manifest gives it: its options, or one expression."""
    add: Callable[[Scope, Any], Any]
    """Calls the builder with that argument, and returns what the next step reads."""
    description: str
    is_source: bool = False
    names_all_inputs: Callable[[Any], bool] = lambda _: False
    """Whether an argument says all that the step reads, so that it ignores the step before."""


@singledispatch
def build(node: Node, context: Context, forward: Receiver) -> Built:
    """Makes what runs a node in one task. `forward` reaches its children. Each kind of node registers one."""
    raise NotImplementedError(type(node))


class NoOptions(Model):
    """Takes no options: write {}."""


class StoreOptions(Model):
    store: Name
    """The name of the step's state. Internal topics are named after it, so keep it when you edit."""
