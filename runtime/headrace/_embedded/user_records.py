"""Records as users give and see them, in the serdes that the topology uses for each topic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace._compile.graph.draft import check_topic
from headrace._compile.graph.nodes import Reader
from headrace._compile.plan.plan import Plan
from headrace._registry.choose import use_no_registry
from headrace._serdes.records import Outgoing, RawRecord, headers_from_text
from headrace._serdes.serdes import KEY_SERDES, Coder
from headrace.model.spelling import suggestion


@dataclass
class _Output:
    """The serdes of the steps that write one topic."""

    keys: list[Coder] = field(default_factory=list)
    values: list[Coder] = field(default_factory=list)
    is_windowed: bool = False


class UserRecords:
    def __init__(self, plan: Plan) -> None:
        use_no_registry(plan)
        self._serdes = plan.serdes
        self._plan = plan
        self._sources = plan.readers
        self._outputs: dict[str, _Output] = {}
        self._chosen = 0
        self._find_outputs()

    def source(self, topic: str) -> Reader:
        if topic not in self._sources:
            if (reader := self._plan.reader_of(topic)) is None:
                hint = (
                    suggestion(topic, tuple(self._sources)) or f"; it reads {', '.join(self._plan.readers)}"
                )
                raise ValueError(f"the topology does not read the topic {topic!r}{hint}")
            self._sources[check_topic(topic)] = reader
        return self._sources[topic]

    def is_windowed(self, topic: str) -> bool:
        return self._output(topic).is_windowed

    def encode(
        self,
        topic: str,
        key: Any,
        value: Any,
        timestamp: int | None = None,
        headers: Mapping[str, str | bytes | None] | None = None,
        partition: int | None = None,
    ) -> Outgoing:
        """Bytes go as they are, whatever the serde. Raises ValueError with the cause."""
        source = self.source(topic)
        key_bytes = _encode("key", self._serdes.key(source), key)
        value_bytes = _encode("value", self._serdes.value(source), value)
        return (topic, key_bytes, value_bytes, timestamp, headers_from_text(headers or {}), partition)

    def decode(self, record: RawRecord) -> tuple[Any, Any]:
        """What no sink's serde can read stays bytes, as a dead letter does."""
        output = self._output(record.topic())
        return _decode(output.keys, record.key()), _decode(output.values, record.value())

    def _output(self, topic: str) -> _Output:
        if self._chosen != len(self._plan.chosen):
            self._find_outputs()
        return self._outputs[topic]

    def _find_outputs(self) -> None:
        self._chosen = len(self._plan.chosen)
        self._outputs = {topic: _Output() for topic in self._plan.output_topics}
        for sink in self._plan.sinks:
            output = self._outputs[sink.topic]
            output.keys.append(KEY_SERDES["json"] if sink.windowed else self._serdes.key(sink))
            output.values.append(self._serdes.value(sink))
            output.is_windowed |= sink.windowed


def _encode(part: str, serde: Coder, data: Any) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    try:
        return (
            data.encode(errors="surrogateescape")
            if serde.name == "bytes" and type(data) is str
            else serde.encode(data)
        )
    except Exception as error:
        raise ValueError(f"the {part} {data!r:.60} cannot be written as {serde.name}: {error}") from None


def _decode(serdes: list[Coder], data: bytes | None) -> Any:
    for serde in serdes if data is not None else ():
        try:
            return serde.decode(data or b"")
        except Exception:
            continue
    return data
