"""Measures how much of a thread each slot needs. It is given the time."""

from collections.abc import Mapping
from dataclasses import dataclass

_WINDOW_S = 5
# Under a backlog a thread is wholly busy however its slots are spread. So a backlog counts as the load of
# working it off in this time.
_BACKLOG_S = 60
_WORTH_SAYING, _WORTH_SAYING_SHARE = 0.01, 0.1
# Brokers forget offsets after a while.
_SAY_AGAIN_S = 3600


@dataclass(frozen=True)
class Usage:
    busy_s: float
    """A total that only rises while the slot's tasks stay open."""
    backlog_s: float


class LoadMeter:
    def __init__(self) -> None:
        self._began_at = self._all_said_at = 0.0
        self._busy_s: dict[int, float] = {}
        self._loads: dict[int, float] = {}
        self._said: dict[int, float] = {}

    def is_due(self, now: float) -> bool:
        return now - self._began_at >= _WINDOW_S

    def news(self, usages: Mapping[int, Usage], now: float) -> dict[int, float]:
        """The loads to publish. A slot has none until it has run for a whole window."""
        loads = {}
        for slot, usage in usages.items():
            if usage.busy_s >= (before := self._busy_s.get(slot, float("inf"))):
                load = (usage.busy_s - before) / (now - self._began_at) + usage.backlog_s / _BACKLOG_S
                loads[slot] = (load + self._loads.get(slot, load)) / 2
        self._busy_s, self._began_at = {slot: usage.busy_s for slot, usage in usages.items()}, now
        if now - self._all_said_at >= _SAY_AGAIN_S:
            self._said, self._all_said_at = {}, now
        news = {slot: load for slot, load in loads.items() if _differs(load, self._said.get(slot))}
        self._loads, self._said = loads, {slot: news.get(slot, self._said.get(slot, 0)) for slot in loads}
        return news


def _differs(load: float, said: float | None) -> bool:
    return said is None or abs(load - said) > max(_WORTH_SAYING, _WORTH_SAYING_SHARE * said)
