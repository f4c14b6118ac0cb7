"""Gives each step that reads or writes a topic the functions of its serdes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from headrace._api.user_code.async_functions import refuse_async
from headrace._compile.graph.nodes import Reader, Sink, stand_in
from headrace._errors import InvalidTopologyError, ServiceUnavailable
from headrace._serdes.models import ModelReader
from headrace._serdes.serde_choices import RegistrySerde, Serde, SerdeChoice, TypedJson
from headrace._serdes.serdes import KEY_SERDES, VALUE_SERDES, Coder, numpy_as_plain
from headrace._serdes.values.digits import without_digits


@dataclass(frozen=True)
class Use:
    topic: str
    part: Literal["key", "value"]
    writes: bool
    """If not, it may still encode: a key to look up, or a test's input."""

    @property
    def built_in(self) -> dict[str, Coder]:
        return KEY_SERDES if self.part == "key" else VALUE_SERDES


Registry = Callable[[RegistrySerde, Use], Coder]


class TopicSerdes:
    def __init__(self) -> None:
        self.registry: Registry | None = None
        """For the log that runs the plan to set."""
        self._made: dict[tuple[str, Use], Coder] = {}

    def key(self, node: Reader | Sink) -> Coder:
        return self._coder(node, "key", node.key_serde)

    def value(self, node: Reader | Sink) -> Coder:
        return self._coder(node, "value", node.value_serde)

    def _coder(self, node: Reader | Sink, part: Literal["key", "value"], choice: SerdeChoice | None) -> Coder:
        assert choice is not None
        if isinstance(node, Sink):
            use = Use(node.topic, part, True)
        else:
            use = Use(stand_in(node.pattern) if node.pattern else node.topics[0], part, False)
        if isinstance(choice, str):
            return use.built_in[choice]
        if (node.step, use) not in self._made:
            try:
                made = self._make(choice, use)
            except Exception as error:
                raise InvalidTopologyError(f"{node.step}: its {part} serde, {choice}: {error}") from None
            self._made[node.step, use] = Coder(str(choice), _retried(made.encode), _retried(made.decode))
        return self._made[node.step, use]

    def _make(self, choice: Serde | TypedJson | RegistrySerde, use: Use) -> Coder:
        if isinstance(choice, Serde):
            refuse_async(choice.encode)
            refuse_async(choice.decode)
            as_bytes = use.built_in["bytes"].encode
            # Some libraries write no subclass of float.
            return Coder(
                choice.name, lambda data: as_bytes(choice.encode(without_digits(data))), choice.decode
            )
        if isinstance(choice, TypedJson):
            return typed_json(choice.model, use)
        assert self.registry is not None
        return self.registry(choice, use)


def typed_json(model: type, use: Use) -> Coder:
    reader = ModelReader(model)

    def checked(data: Any) -> bytes:
        return reader.adapter.dump_json(reader.from_data(data), by_alias=True, fallback=numpy_as_plain)

    return Coder("json", checked if use.writes else use.built_in["json"].encode, reader.from_json)


def _retried(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def call(data: Any) -> Any:
        try:
            return function(data)
        except ServiceUnavailable as outage:
            outage.retry = partial(call, data)
            raise

    return call
