"""Adds the nodes of the Processor API, of deduplication and of group state."""

from collections.abc import Sequence

from headrace._api.dsl.draft import Tip, check_choice
from headrace._api.processors import StoreSpec
from headrace._api.user_code.functions import KEY_AND_VALUE, as_constant, as_function
from headrace._api.windows import optional_duration
from headrace._compile.graph.nodes import Deduplicate, Identify, Process, WithGroupState
from headrace.model.stateful_options import StoreType, TimeoutType


def store_specs(stores: Sequence[str | StoreSpec]) -> tuple[StoreSpec, ...]:
    if isinstance(stores, str):
        raise ValueError(f"stores takes a list, such as [{stores!r}]")
    specs = tuple(dict.fromkeys(StoreSpec(store) if isinstance(store, str) else store for store in stores))
    if len({spec.name for spec in specs}) < len(specs):
        raise ValueError("two of its stores have the same name")
    for spec in specs:
        check_choice("a kind of store", spec.type, StoreType)
        if optional_duration(spec.retention) is not None and spec.type == "keyValue":
            raise ValueError(f"{spec.name} is a keyValue store, which has no retention")
    return specs


def add_process(tip: Tip, processor: object, stores: Sequence[str | StoreSpec], by_key: bool = False) -> Tip:
    node = Process(processor=as_constant(processor), stores=store_specs(stores), by_key=by_key)
    return tip.then(node, rekeyed=True, windowed=False)


def add_deduplication(tip: Tip, by: object, store: str, within: object, late_topic: str | None) -> Tip:
    node = Deduplicate(store=store, within=optional_duration(within), late_topic=late_topic)
    if tip.node.delay is None:
        if late_topic is not None:
            raise ValueError("lateTopic needs a watermark, without which no record is late here")
        if within is None:
            tip.draft.warn("its state grows without bound: give it `within`, or give its stream a watermark")
    identified = tip.then(Identify(function=as_function(by, KEY_AND_VALUE)), rekeyed=True, windowed=False)
    return identified.partitioned(store).then(node, rekeyed=True, windowed=tip.windowed)


def add_group_state(
    tip: Tip, function: object, store: str, flat: bool, timeout: TimeoutType, late_topic: str | None
) -> Tip:
    if check_choice("a timeout", timeout, TimeoutType) == "eventTime" and tip.node.delay is None:
        raise ValueError("an eventTime timeout needs a watermark on the stream, or it would never fire")
    if late_topic is not None and timeout != "eventTime":
        raise ValueError("lateTopic needs `timeout: eventTime`, without which no record is late here")
    node = WithGroupState(
        store=store, function=as_constant(function), flat=flat, timeout=timeout, late_topic=late_topic
    )
    return tip.partitioned(store).then(node)
