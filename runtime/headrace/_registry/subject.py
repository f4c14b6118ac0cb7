"""What the three formats share: a subject, confluent-kafka's settings for it, and users' models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from confluent_kafka.serialization import SerializationContext

from headrace._compile.plan.topic_serdes import Use
from headrace._serdes.models import ModelReader, as_plain_data
from headrace._serdes.serde_choices import RegistrySerde
from headrace._serdes.serdes import Coder
from headrace._serdes.stored.objects import is_protobuf


@dataclass(frozen=True)
class Subject:
    choice: RegistrySerde
    use: Use
    client: Any
    registers: bool
    enveloped: bool = False
    """Whether Kafka Connect wrote its records. A model is then of what is inside them."""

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
        model = None if self.enveloped else self.choice.model
        as_model = ModelReader(model or Any).from_data
        return Coder(
            self.choice.format,
            lambda data: serialize(data if is_protobuf(type(data)) else as_plain_data(data, mode), context),
            lambda data: as_model(deserialize(data, context)),
        )
