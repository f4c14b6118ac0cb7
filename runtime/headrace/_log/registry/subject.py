"""What the three formats share: a subject, confluent-kafka's settings for it, and users' models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from confluent_kafka.serialization import SerializationContext
from pydantic import TypeAdapter

from headrace._data.serde_choices import RegistrySerde
from headrace._data.serdes import Coder
from headrace._topology.topic_serdes import Use

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


@dataclass(frozen=True)
class Subject:
    choice: RegistrySerde
    use: Use
    client: Any
    registers: bool

    @property
    def name(self) -> str:
        return self.choice.subject or f"{self.use.topic}-{self.use.part}"

    @property
    def reading(self) -> dict[str, Any]:
        name = self.name
        return {"subject.name.strategy": lambda *_: name}

    @property
    def writing(self) -> dict[str, Any]:
        latest = self.choice.schema is None
        return self.reading | {
            "use.latest.version": latest,
            "auto.register.schemas": self.registers and not latest,
        }

    def coder(
        self, serialize: Callable[..., Any], deserialize: Callable[..., Any], mode: Any = "python"
    ) -> Coder:
        """Of functions of plain data and a context. In the `mode` json, dates and the like are text."""
        context = SerializationContext(self.use.topic, self.use.part)  # type: ignore[arg-type]
        as_model = TypeAdapter(self.choice.model or Any).validate_python
        return Coder(
            self.choice.format,
            lambda data: serialize(_ANYTHING.dump_python(data, mode=mode, by_alias=True), context),
            lambda data: as_model(deserialize(data, context)),
        )
