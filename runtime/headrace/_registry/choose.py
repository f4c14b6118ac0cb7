"""Gives a plan's serdes their schema registry: the app's, or with no broker a stand-in."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from headrace._compile.graph.nodes import Reader, Sink, stand_in
from headrace._compile.plan.plan import Plan
from headrace._compile.plan.topic_serdes import Use, typed_json
from headrace._serdes.serde_choices import Protobuf, RegistrySerde
from headrace._serdes.serdes import Coder
from headrace._verbs.to import ChoosingSink
from headrace.model.kafka import SchemaRegistry

_MODULES = {"avro": "avro", "jsonSchema": "json_schema", "protobuf": "protobuf"}


def use_registry(plan: Plan, spec: SchemaRegistry | None) -> None:
    """Raises InvalidTopologyError now for a serde that cannot work, and asks the registry nothing."""

    @functools.cache
    def client() -> Any:
        from headrace._registry.client import RegistryClient

        assert spec is not None
        return RegistryClient(spec)

    def make(choice: RegistrySerde, use: Use) -> Coder:
        if spec is None:
            raise ValueError("it needs spec.schemaRegistry")
        return _coder(plan, choice, use, client, registers=use.writes and spec.auto_register)

    plan.serdes.registry = make
    nodes: list[Reader | Sink] = [*plan.readers.values(), *plan.sinks]
    nodes += [node.to("any") for node in plan.graph.of_type(ChoosingSink)]
    for node in nodes:
        plan.serdes.key(node)
        plan.serdes.value(node)


def use_no_registry(plan: Plan) -> None:
    """A schema that the step gives is still enforced. Where only a registry could tell it, JSON stands in."""

    @functools.cache
    def client() -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        return SchemaRegistryClient.new_client({"url": "mock://"})

    def make(choice: RegistrySerde, use: Use) -> Coder:
        if choice.schema is None or (isinstance(choice, Protobuf) and choice.schema_text):
            model = None if _is_enveloped(plan, use) else choice.model
            return typed_json(model, use) if model else use.built_in["json"]
        return _coder(plan, choice, use, client, registers=True)

    plan.serdes.registry = plan.serdes.registry or make


def _coder(plan: Plan, choice: RegistrySerde, use: Use, client: Callable[[], Any], registers: bool) -> Coder:
    try:
        module = importlib.import_module(f"{__package__}.{_MODULES[choice.format]}")
        from headrace._registry.subject import Subject
    except ImportError as error:
        raise ValueError(f"{error}: install headrace with its {choice.format.lower()} extra") from None
    coder: Coder = module.coder(Subject(choice, use, client(), registers, _is_enveloped(plan, use)))
    return coder


def _is_enveloped(plan: Plan, use: Use) -> bool:
    enveloped = [reader for reader in plan.readers.values() if reader.envelope]
    return not use.writes and any(
        use.topic in (*each.topics, stand_in(each.pattern or "")) for each in enveloped
    )
