"""Builds a topology from YAML steps, through the same builder that Python users call."""

from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_snake

from headrace._api.dsl.grouped import Grouped
from headrace._api.dsl.topology import Topology
from headrace._api.user_code.expressions import read_code_names
from headrace._compile.yaml.outside_verbs import OUTSIDE_VERBS
from headrace._compile.yaml.scope import Scope
from headrace._compile.yaml.stateful_verbs import STATEFUL_VERBS
from headrace._compile.yaml.verbs import PLAIN_VERBS, SOURCES
from headrace.model.steps import Step

_VERBS = SOURCES | PLAIN_VERBS | STATEFUL_VERBS | OUTSIDE_VERBS


def topology_from_steps(steps: Sequence[Step], code: str | None) -> Topology:
    topology = Topology()
    draft, code_names = topology._draft, read_code_names(code)
    previous = None
    for step in steps:
        with draft.step(step.verb, step.name):
            scope = Scope(topology, code_names, step.name, _upstream(step, topology, previous))
            previous = _VERBS[to_snake(step.verb)](scope, step.argument)
            if step is steps[-1] and isinstance(previous, Grouped):
                raise ValueError("it must be followed by an aggregation such as count")
            draft.remember(step.name, previous)
    return topology


def _upstream(step: Step, topology: Topology, previous: Any) -> Any:
    if to_snake(step.verb) in SOURCES:
        if step.from_:
            raise ValueError("it reads a topic, and so takes no `from`")
        return None
    if step.from_:
        return topology._draft.look_up(step.from_)
    # Naming one stream merges it with the step before.
    if step.merge is not None and len(step.merge) > 1:
        return None
    if previous is None:
        raise ValueError("it has nothing to read: put a stream or table before it, or name one with `from`")
    return previous
