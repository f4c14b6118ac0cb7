"""Says what looks wrong with a source's records once, however many tasks read it."""

import logging
from weakref import WeakKeyDictionary

from headrace._compile.graph.nodes import Reader
from headrace._compile.plan.plan import Plan

log = logging.getLogger(__name__)
_said: WeakKeyDictionary[Plan, set[tuple[str, str]]] = WeakKeyDictionary()


def warn_once(plan: Plan, node: Reader, about: str, message: str) -> None:
    said = _said.setdefault(plan, set())
    if (node.step, about) not in said:
        said.add((node.step, about))
        log.warning("%s, reading %s: %s", node.step, ", ".join(node.topics), message)
