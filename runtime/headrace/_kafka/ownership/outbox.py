"""Collects a state machine's actions."""

from headrace._kafka.ownership.events import Action, Append
from headrace._kafka.ownership.records import Record

RESEND_S = 1.0


class Outbox:
    def __init__(self) -> None:
        self.now = 0.0
        self._actions: list[Action] = []
        self._sent: dict[object, tuple[object, float]] = {}

    def add(self, action: Action) -> None:
        self._actions.append(action)

    def take(self) -> list[Action]:
        actions, self._actions = self._actions, []
        return actions

    def is_due(self, kind: object, content: object, every_s: float = RESEND_S) -> bool:
        """Whether to ask for something now: it differs from the last of its kind, or that was a while ago."""
        last = self._sent.get(kind)
        if last is not None and last[0] == content and self.now - last[1] < every_s:
            return False
        self._sent[kind] = (content, self.now)
        return True

    def want(self, record: Record, occasion: int = 0) -> None:
        """Call it for as long as the table lacks the record's effect. So nobody waits for a reply."""
        if self.is_due(type(record), (record, occasion)):
            self._actions.append(Append(record))
