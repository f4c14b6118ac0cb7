"""What a StreamApp says, beside its steps, about how they run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from headrace.model.base import DEFAULT_RECORD_BYTES
from headrace.model.memory import memory_limit

if TYPE_CHECKING:
    from headrace.model.app import StreamAppSpec


@dataclass(frozen=True)
class Settings:
    """The parts of a StreamApp that shape its plan."""

    application_id: str
    optimize: bool = True
    key_serde: str = "string"
    value_serde: str = "json"
    on_error: Literal["fail", "skip"] = "fail"
    dead_letter_topic: str | None = None
    """Takes each record that is skipped."""
    max_record_bytes: int = DEFAULT_RECORD_BYTES
    """The key, the value and the headers together, of a record or of a store's row."""
    memory_limit: int | None = None
    """Of an instance, in bytes."""

    @classmethod
    def of(cls, application_id: str, spec: "StreamAppSpec") -> "Settings":
        return cls(
            application_id,
            spec.optimize,
            spec.default_serdes.key,
            spec.default_serdes.value,
            "fail" if spec.on_error == "fail" else "skip",
            None if isinstance(spec.on_error, str) else spec.on_error.dead_letter_topic,
            spec.max_record_bytes,
            memory_limit(spec),
        )
