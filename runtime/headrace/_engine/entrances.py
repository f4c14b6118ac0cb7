"""Hands each stateful step its keys as its store spells them, so that the step need not care."""

from headrace._compile.graph import nodes
from headrace._state.speller import Speller
from headrace._verbs.aggregation.aggregators import StreamAggregator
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


def _before(spell: Spell, receiver: Receiver) -> Receiver:
    return lambda key, *rest: receiver(spell(key), *rest)
