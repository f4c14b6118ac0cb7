"""Where a topology starts."""

from collections.abc import Sequence
from typing import Any

from headrace._spec.base import SerdeName
from headrace._topology.draft import Draft, Tip, check_serde, check_topic
from headrace._topology.nodes import Source
from headrace._topology.stream import Stream


class Topology:
    """The steps of a stream app. Name one in a StreamApp's `entrypoint` to run it."""

    def __init__(self) -> None:
        self._draft = Draft()

    def stream(
        self, topic: str | Sequence[str], *, key: SerdeName | None = None, value: SerdeName | None = None
    ) -> Stream[Any, Any]:
        """Read one topic, or several, as a stream of independent records."""
        with self._draft.step("stream"):
            topics = tuple(dict.fromkeys(map(check_topic, [topic] if isinstance(topic, str) else topic)))
            if not topics:
                raise ValueError("give at least one topic")
            source = Source(topics=topics, key_serde=check_serde(key), value_serde=check_serde(value))
            return Stream(Tip(self._draft, self._draft.add(source)))
