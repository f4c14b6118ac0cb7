"""A graph under construction, and the checks that every verb of the builder shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, get_args

from headrace._api.user_code.expressions import Expression
from headrace._compile.graph.nodes import Node, Repartition, Stateful, Transform
from headrace._compile.graph.written_step import WrittenStep, place_of_caller
from headrace._errors import BadValueError, Fault, InvalidTopologyError
from headrace._serdes.serde_choices import RegistrySerde, Serde, SerdeChoice, as_choice
from headrace.model.base import MAX_TOPIC_LENGTH, Model, SerdeName, check_name
from headrace.model.spelling import suggestion

THE_KEY = Expression("key", frozenset({"key"}), may_mutate=False)


class Draft:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.steps: list[WrittenStep] = []
        self.namespace: dict[str, Any] = {}
        """The globals of the topology's expressions, filled only where user code may run."""
        self.warnings: list[str] = []
        self._named: dict[str, Any] = {}
        self._store_owners: dict[str, tuple[Node, object]] = {}
        self._step: tuple[str, str | None] | None = None

    @contextmanager
    def step(self, verb: str, name: str | None = None, given: Model | None = None) -> Iterator[None]:
        """Nodes added and ValueErrors raised inside belong to one step. The outermost step wins."""
        if self._step is not None:
            yield
            return
        number = len(self.steps) + 1
        label = f"step {number} ({verb}{f' {name}' if name else ''})"
        self.steps.append(WrittenStep(number, label, verb, name, given or place_of_caller()))
        self._step = (label, name)
        size = len(self.nodes)
        try:
            if name in self._named:
                raise ValueError(f"an earlier step is already named {name!r}")
            yield
        except ValueError as error:
            del self.nodes[size:]
            self._store_owners = {k: owner for k, owner in self._store_owners.items() if owner[0].id < size}
            culprit = error.culprit if isinstance(error, BadValueError) else None
            raise InvalidTopologyError(Fault(f"{label}: {error}", culprit=culprit)) from None
        finally:
            self._step = None

    def add(self, node: Node) -> Node:
        assert self._step is not None
        node = replace(node, id=len(self.nodes), step=self._step[0], step_name=self._step[1])
        for name, shared_as in node.claims.items():
            self._claim_store(name, node, shared_as)
        if isinstance(node, Stateful) and node.late_topic is not None:
            check_topic(node.late_topic)
        self.nodes.append(node)
        return node

    @property
    def label(self) -> str:
        """That of the step that is being added."""
        assert self._step is not None
        return self._step[0]

    def warn(self, message: str) -> None:
        self.warnings.append(f"{self.label}: {message}")

    def name_step(self, label: str, name: str) -> None:
        """Its label stays as it is, since that of a processor is stored with its time."""
        step = next(each for each in self.steps if each.label == label)
        try:
            if step.name is not None:
                raise ValueError(f"it is already named {step.name!r}")
            if any(each.name == name for each in self.steps):
                raise ValueError(f"another step is already named {name!r}")
            step.name = check_name(name)
        except ValueError as error:
            raise InvalidTopologyError(f"{label}: {error}") from None

    def remember(self, name: str | None, result: Any) -> None:
        if name is not None:
            self._named[name] = result

    def look_up(self, name: str) -> Any:
        if name not in self._named:
            raise BadValueError(f"no earlier step is named {name!r}{suggestion(name, self._named)}", name)
        if self._named[name] is None:
            raise BadValueError(f"{name!r} ends its branch, and cannot be read", name)
        return self._named[name]

    def _claim_store(self, name: str, node: Node, shared_as: object) -> None:
        # Kafka takes '.' and '_' for one character, and some file systems ignore case.
        folded = check_name(name).lower().replace(".", "_")
        owner, owned_as = self._store_owners.setdefault(folded, (node, shared_as))
        if owner is not node and (shared_as is None or shared_as != owned_as):
            raise BadValueError(f"the store {name!r} already belongs to {owner.step}", name)


@dataclass(frozen=True)
class Tip:
    """The node that a stream or table ends in, and what is known of its keys."""

    draft: Draft
    node: Node
    rekeyed: bool = False
    """Whether records may be in other partitions than their keys say."""
    windowed: bool = False

    def then(self, node: Node, *others: "Tip", **changes: bool) -> "Tip":
        if any(other.draft is not self.draft for other in others):
            raise ValueError("its inputs belong to different topologies")
        node = replace(node, parents=tuple(tip.node.id for tip in (self, *others)), windowed=self.windowed)
        delays = [self.draft.nodes[parent].delay for parent in node.time_parents]
        delay = max((delay for delay in delays if delay is not None), default=None)
        return replace(self, node=self.draft.add(replace(node, delay=delay)), **changes)  # type: ignore[arg-type]

    def partitioned(self, name: str, keeps_null_keys: bool = False) -> "Tip":
        """Bring equal keys together, through a repartition topic if they may be apart."""
        node = Repartition(name=name, keeps_null_keys=keeps_null_keys, shareable=True)
        return self.then(node, rekeyed=False) if self.rekeyed else self

    def unwindowed(self) -> "Tip":
        """A stream under the inner keys of its windowed ones, by which it is already partitioned."""
        return (
            self.then(Transform(kind="select_key", function=THE_KEY), windowed=False)
            if self.windowed
            else self
        )


def is_the_key(function: object) -> bool:
    return function == THE_KEY


def check_topic(topic: str) -> str:
    return check_name(topic, MAX_TOPIC_LENGTH)


def check_choice(what: str, given: Any, choices: Any) -> Any:
    """Refuse a value that is not one of a Literal's."""
    if given not in get_args(choices):
        raise ValueError(f"{given!r} is not {what}: choose from {', '.join(get_args(choices))}")
    return given


AnySerde = SerdeName | Serde | RegistrySerde | type[Any]
"""A class is a dataclass or a pydantic model, stored as JSON."""


def check_serde(serde: AnySerde | None) -> SerdeChoice | None:
    if not isinstance(serde, Serde | RegistrySerde | type | None):
        check_choice("a serde", serde, SerdeName)
    return None if serde is None else as_choice(serde)
