"""What a key meets on its way into a stateful step: the store's spelling, and the sketch of hot keys."""

import time
from functools import partial

from headrace._compile.graph import nodes
from headrace._meters.hot_keys import KeySketch, Sample, sampling
from headrace._state.speller import Speller
from headrace._verbs.aggregation.aggregators import Aggregator, StreamAggregator
from headrace._verbs.aggregation.combiner import Combiner
from headrace._verbs.kit.base import TaskProcessor
from headrace._verbs.kit.context import Context
from headrace._verbs.kit.respelling import Spell, stored_spelling
from headrace._verbs.kit.verb import Built, Receiver


def entrances(node: nodes.Node, built: Built, context: Context) -> list[Receiver]:
    """What takes the records of each of the node's parents."""
    sample = _sample(node, isinstance(built, Combiner), context)
    samples = [sample if parent in node.time_parents else None for parent in node.parents]
    if isinstance(built, TaskProcessor):
        inputs = built.inputs()
    else:
        inputs = built if isinstance(built, list) else [built]
    if isinstance(built, TaskProcessor) and isinstance(node, nodes.Stateful):
        return _respelled(node, built, [*zip(inputs, samples, strict=True)], context)
    return [sampling(*each) for each in zip(inputs, samples, strict=True)]


def _respelled(
    node: nodes.Stateful,
    processor: TaskProcessor,
    inputs: list[tuple[Receiver, Sample | None]],
    context: Context,
) -> list[Receiver]:
    store, spell = context.stores[node.store], None
    speller = None if node.store in context.plan.placement.old_stores else Speller(store, store.put)
    if isinstance(processor, StreamAggregator):
        spell = speller.spell if speller else stored_spelling(store, context.plan)
    if isinstance(processor, Aggregator) and processor.merge:
        # What a combiner sent comes straight from the task.
        processor.merge = _before(speller.spell if speller else spell, processor.merge)
    if speller and not (node.joins_tables or node.holds_updates):
        return [processor.short_cut(speller.before(receiver, sample), sample) for receiver, sample in inputs]
    return [_before(speller.spell if speller else spell, sampling(*each)) for each in inputs]


def _sample(node: nodes.Node, is_combiner: bool, context: Context) -> Sample | None:
    """A step's keys are counted once: at its combiner if it has one, and else where it first needs them."""
    plan = context.plan
    if plan.meters.sketches is None or (step := plan.steps.by_label.get(node.step)) is None:
        return None
    keyed = (each for each in step.nodes if each.store_names or (each.looks_up and each.parents[1:]))
    if not is_combiner and node.id != next((each.id for each in keyed), None):
        return None
    sketch = plan.meters.sketches.setdefault(step.id, KeySketch(time.monotonic()))
    return partial(sketch.sample, None if is_combiner else context.partition)


def _before(spell: Spell | None, receiver: Receiver) -> Receiver:
    return receiver if spell is None else lambda key, *rest: receiver(spell(key), *rest)
