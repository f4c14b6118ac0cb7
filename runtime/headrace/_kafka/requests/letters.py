"""An app's dead letters as a command reads them, and whether each can be sent back in."""

import base64
from dataclasses import dataclass
from typing import Any

from headrace._compile.graph.nodes import Repartition
from headrace._compile.plan.analysis import replaces_rows
from headrace._compile.plan.plan import Plan
from headrace._kafka.requests.records import LetterId
from headrace._serdes.records import Headers
from headrace._verbs.kit.letters import PREFIX

_FIRST = f"{PREFIX}step"


@dataclass(frozen=True)
class Letter:
    id: LetterId
    written_at: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    """The record's own."""
    details: dict[str, str]

    @classmethod
    def of(cls, message: Any, topic_id: str) -> "Letter | None":
        """None for a record that is no dead letter."""
        headers = message.headers() or []
        # The record may itself be another app's dead letter, with that one's headers.
        if not (starts := [number for number, (name, _) in enumerate(headers) if name == _FIRST]):
            return None
        own, added = headers[: starts[-1]], headers[starts[-1] :]
        details = {name.removeprefix(PREFIX): (text or b"").decode(errors="replace") for name, text in added}
        if not all(
            details.get(name, "0").removeprefix("-").isdecimal()
            for name in ("partition", "offset", "timestamp")
        ):
            return None
        key = None if "keyless" in details else message.key()
        place = (topic_id, message.partition(), message.offset())
        return cls(place, message.timestamp()[1], key, message.value(), own or None, details)

    def number(self, name: str) -> int:
        return int(self.details.get(name, -1))

    @property
    def topic(self) -> str:
        return self.details.get("topic", "")

    @property
    def content(self) -> bytes | None:
        """What goes back in."""
        return base64.b64decode(self.details["record"]) if "record" in self.details else self.value


class Judge:
    """Says which letters are an app's, and why one cannot be replayed."""

    def __init__(self, plan: Plan, life: str) -> None:
        self.repartitions = {plan.repartition_topic(node): node for node in plan.graph.of_type(Repartition)}
        self._plan = plan
        self._renamed = {
            plan.internal_topic(("repartition", node.name or ""), generation): topic
            for topic, node in self.repartitions.items()
            for generation in range(plan.generation(node))
        }
        """By the name that it had before a resize, a repartition topic's present one."""
        self._life = life
        entrances = {**plan.sources, **self.repartitions}
        self._replace_rows = {name for name, node in entrances.items() if replaces_rows(plan, node)}

    def topic_of(self, letter: Letter) -> str:
        """Where it goes back in."""
        return self._renamed.get(letter.topic, letter.topic)

    def is_ours(self, letter: Letter) -> bool:
        """Apps may share the topic. A letter of format 1 does not name its app."""
        if "app" in letter.details:
            return letter.details["app"] == self._plan.settings.application_id
        return letter.topic in self._plan.sources or self.topic_of(letter) in self.repartitions

    def obstacle(self, letter: Letter) -> str | None:
        details, plan = letter.details, self._plan
        if details.get("life", self._life) != self._life:
            return "the app has been reset since"
        if "omitted" in details:
            return "the record was too large for the dead-letter topic"
        if "store" in details:
            return None if details["store"] in plan.stores else "its store is no longer in the topology"
        if "partial" in details or not letter.topic:
            return "it is of a timer, or of a part of a record whose other results stand"
        if self.topic_of(letter) in self.repartitions:
            return None if "record" in details else "an earlier release wrote it, and kept only its JSON"
        return None if letter.topic in plan.sources else f"the topology no longer reads {letter.topic}"

    def replaces_a_row(self, letter: Letter) -> bool:
        """Its key may have had a later value since, which it would undo. A window has only one result."""
        return self.topic_of(letter) in self._replace_rows
