"""A graph under construction, and the checks that every verb of the builder shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, get_args

from headrace._errors import InvalidTopologyError
from headrace._spec.base import MAX_TOPIC_LENGTH, SerdeName, check_name
from headrace._topology.nodes import Node, Repartition, Stateful


class Draft:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.namespace: dict[str, Any] = {}
        """The globals of the topology's expressions, filled only where user code may run."""
        self._steps = 0
        self._step: str | None = None

    @contextmanager
    def step(self, verb: str, label: str | None = None) -> Iterator[None]:
        """Nodes added and ValueErrors raised inside belong to one step. The outermost step wins."""
        if self._step is not None:
            yield
            return
        self._steps += 1
        self._step = label or f"step {self._steps} ({verb})"
        size = len(self.nodes)
        try:
            yield
        except ValueError as error:
            del self.nodes[size:]
            raise InvalidTopologyError(f"{self._step}: {error}") from None
        finally:
            self._step = None

    def add(self, node: Node) -> int:
        assert self._step is not None
        if isinstance(node, Stateful):
            self._check_store(node.store)
        self.nodes.append(replace(node, id=len(self.nodes), step=self._step))
        return len(self.nodes) - 1

    def _check_store(self, store: str) -> None:
        check_name(store)
        for other in self.nodes:
            # Kafka takes '.' and '_' for one character, and some file systems ignore case.
            if isinstance(other, Stateful) and _folded(other.store) == _folded(store):
                raise ValueError(f"the store {other.store!r} already belongs to {other.step}")


def _folded(name: str) -> str:
    return name.lower().replace(".", "_")


@dataclass(frozen=True)
class Tip:
    """The node that a stream or table ends in, and what is known of its keys."""

    draft: Draft
    node: int
    rekeyed: bool = False
    """Whether records may be in other partitions than their keys say."""
    windowed: bool = False

    def then(self, node: Node, *others: "Tip", **changes: bool) -> "Tip":
        if any(other.draft is not self.draft for other in others):
            raise ValueError("its inputs belong to different topologies")
        parents = (self.node, *(other.node for other in others))
        added = self.draft.add(replace(node, parents=parents, windowed=self.windowed))
        return replace(self, node=added, **changes)  # type: ignore[arg-type]

    def partitioned(self, name: str) -> "Tip":
        """Bring equal keys together, through a repartition topic if they may be apart."""
        return self.then(Repartition(name=name, shareable=True), rekeyed=False) if self.rekeyed else self


def check_topic(topic: str) -> str:
    return check_name(topic, MAX_TOPIC_LENGTH)


def check_choice(what: str, given: Any, choices: Any) -> Any:
    """Refuse a value that is not one of a Literal's."""
    if given not in get_args(choices):
        raise ValueError(f"{given!r} is not {what}: choose from {', '.join(get_args(choices))}")
    return given


def check_serde(serde: str | None) -> str | None:
    return None if serde is None else str(check_choice("a serde", serde, SerdeName))
