"""Records as users give and see them, in the serdes that the topology uses for each topic."""

from collections.abc import Mapping
from typing import Any

from headrace._compile.graph.nodes import Reader
from headrace._compile.plan.plan import Plan
from headrace._registry.choose import use_no_registry
from headrace._serdes.records import Outgoing, RawRecord, headers_from_text
from headrace._serdes.serdes import KEY_SERDES, Coder
from headrace.model.spelling import suggestion


class UserRecords:
    def __init__(self, plan: Plan) -> None:
        use_no_registry(plan)
        self._serdes = plan.serdes
        self._sources = plan.readers
        self._output_serdes: dict[str, list[tuple[Coder, Coder]]] = {
            topic: [] for topic in plan.output_topics
        }
        self._windowed = {sink.topic for sink in plan.sinks if sink.windowed}
        for sink in plan.sinks:
            key_serde = KEY_SERDES["json"] if sink.windowed else plan.serdes.key(sink)
            self._output_serdes[sink.topic].append((key_serde, plan.serdes.value(sink)))

    def source(self, topic: str) -> Reader:
        if topic not in self._sources:
            hint = suggestion(topic, tuple(self._sources)) or f"; it reads {', '.join(self._sources)}"
            raise ValueError(f"the topology does not read the topic {topic!r}{hint}")
        return self._sources[topic]

    def is_windowed(self, topic: str) -> bool:
        return topic in self._windowed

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
        serdes = self._output_serdes[record.topic()]
        return (
            _decode([key for key, _ in serdes], record.key()),
            _decode([value for _, value in serdes], record.value()),
        )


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
