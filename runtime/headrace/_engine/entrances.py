"""What a key meets on its way into a stateful step: the store's spelling, and the sketch of hot keys."""

import time

from headrace._compile.graph import nodes
from headrace._meters.hot_keys import KeySketch
from headrace._state.speller import Speller
from headrace._verbs.aggregation.aggregators import StreamAggregator
from headrace._verbs.aggregation.combiner import Combiner
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.respelling import Spell, stored_spelling
from headrace._verbs.kit.verb import Receiver


def respelled_inputs(node: nodes.Node, processor: TaskProcessor, context: Context) -> list[Receiver]:
    inputs = processor.inputs()
    if not isinstance(node, nodes.Stateful):
        return inputs
    store = context.stores[node.store]
    if node.store not in context.plan.placement.old_stores:
        speller = Speller(store, store.put)
        spell: Spell = speller.spell
        takes_updates = node.joins_tables or node.holds_updates
        inputs = [_before(spell, each) if takes_updates else speller.before(each) for each in inputs]
    elif isinstance(processor, StreamAggregator):
        spell = stored_spelling(store, context.plan)
        inputs = [_before(spell, each) for each in inputs]
    if isinstance(processor, StreamAggregator):
        # What a combiner sent comes straight from the task.
        processor.merge = _before(spell, processor.merge)
    return inputs


def sampled_inputs(
    node: nodes.Node, processor: TaskProcessor | None, inputs: list[Receiver], context: Context
) -> list[Receiver]:
    """A step's keys are counted once: at its combiner if it has one, and else where it first needs them."""
    plan, is_combiner = context.plan, isinstance(processor, Combiner)
    if plan.meters.sketches is None or (step := plan.steps.by_label.get(node.step)) is None:
        return inputs
    keyed = (each for each in step.nodes if each.store_names or (each.looks_up and each.parents[1:]))
    if not is_combiner and node.id != next((each.id for each in keyed), None):
        return inputs
    sketch = plan.meters.sketches.setdefault(step.id, KeySketch(time.monotonic()))
    return [
        sketch.before(each, None if is_combiner else context.partition)
        if parent in node.time_parents
        else each
        for parent, each in zip(node.parents, inputs, strict=True)
    ]


def _before(spell: Spell, receiver: Receiver) -> Receiver:
    return lambda key, *rest: receiver(spell(key), *rest)
