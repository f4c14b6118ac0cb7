"""Builds a topology from YAML steps, through the same builder that Python users call."""

from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_snake

from headrace._spec.manifest import suggestion
from headrace._spec.steps import Step
from headrace._topology.builder import Topology
from headrace._topology.expressions import read_code_names
from headrace._topology.verbs import SOURCES, VERBS, Scope


def topology_from_steps(steps: Sequence[Step], code: str | None) -> Topology:
    topology = Topology()
    code_names = read_code_names(code)
    named: dict[str, Any] = {}
    previous = None
    for number, step in enumerate(steps, 1):
        label = f"step {number} ({step.verb}{f' {step.name}' if step.name else ''})"
        with topology._draft.step(step.verb, label):
            if step.name in named:
                raise ValueError(f"an earlier step is already named {step.name!r}")
            scope = Scope(topology, code_names, lambda name: _look_up(named, name), step.name)
            upstream = _upstream(step, scope, previous)
            previous = VERBS[to_snake(step.verb)](scope, upstream, step.argument)
            if step.name:
                named[step.name] = previous
    return topology


def _upstream(step: Step, scope: Scope, previous: Any) -> Any:
    if step.verb in SOURCES:
        if step.from_:
            raise ValueError("it reads a topic, and so takes no `from`")
        return None
    if step.from_:
        return scope.look_up(step.from_)
    if step.verb == "merge":
        return None
    if previous is None:
        raise ValueError("it has nothing to read: put a stream or table before it, or name one with `from`")
    return previous


def _look_up(named: dict[str, Any], name: str) -> Any:
    if name not in named:
        raise ValueError(f"no earlier step is named {name!r}{suggestion(name, tuple(named))}")
    if named[name] is None:
        raise ValueError(f"{name!r} ends its branch, and cannot be read")
    return named[name]
