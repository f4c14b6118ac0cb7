"""Builds a topology from YAML steps, through the same builder that Python users call."""

from collections.abc import Sequence
from typing import Any

from headrace._api.dsl.grouped import Grouped
from headrace._api.dsl.topology import Topology
from headrace._api.user_code.expressions import read_code_names
from headrace._verbs.catalog import CATALOG
from headrace._verbs.kit.scope import Scope
from headrace.model.steps import Step


def topology_from_steps(steps: Sequence[Step], code: str | None) -> Topology:
    topology = Topology()
    draft, code_names = topology._draft, read_code_names(code)
    previous = None
    for step in steps:
        with draft.step(step.verb, step.name, step):
            scope = Scope(topology, code_names, step.name, _upstream(step, topology, previous))
            previous = CATALOG[step.verb].add(scope, step.argument)
            if step is steps[-1] and isinstance(previous, Grouped):
                raise ValueError("it must be followed by an aggregation such as count")
            draft.remember(step.name, previous)
    return topology


def _upstream(step: Step, topology: Topology, previous: Any) -> Any:
    if CATALOG[step.verb].is_source:
        if step.from_:
            raise ValueError("it reads a topic, and so takes no `from`")
        return None
    if step.from_:
        return topology._draft.look_up(step.from_)
    if CATALOG[step.verb].names_all_inputs(step.argument):
        return None
    if previous is None:
        raise ValueError("it has nothing to read: put a stream or table before it, or name one with `from`")
    return previous
