"""Lets a change of the defaults through the fleet: one app, then two, then four, and none after a failure.

It keeps nothing of its own. Each app's standing follows from its status, so a new leader carries on.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace_operator.defaults.layers import INSTALLATION, Layer
from headrace_operator.kinds import AppKey

LARGEST_WAVE = 16

Stage = Literal["apart", "waiting", "waitingLast", "trying", "passed", "failed", "wouldRetry"]


class Standing(NamedTuple):
    """Where one app is with the latest version of one layer."""

    version: str
    stage: Stage = "apart"
    """An app that is unhealthy or has no pods goes last, since its result would say nothing."""
    order: tuple[int, int] = (0, 0)
    held: AppDefaults | None = None
    """What it runs on meanwhile."""


class Waves:
    """`wake` is called with each app whose turn may have come."""

    def __init__(self, apps: Iterable[AppKey], wake: Callable[[AppKey], None]) -> None:
        self._unseen = set(apps)
        self._wake = wake
        self._fleets: dict[tuple[Layer, str], dict[AppKey, Standing]] = {}

    def note(self, key: AppKey, layer: Layer, standing: Standing) -> None:
        fleet = self._fleet(key, layer)
        if fleet.get(key) != standing:
            is_news = key in fleet and fleet[key].version != standing.version
            fleet[key] = standing
            behind = [other for other, each in fleet.items() if is_news and each.version != standing.version]
            self._wake_others(key, [*behind, *_next_up(fleet)])

    def seen(self, key: AppKey) -> None:
        """Until every app has been looked at, one that has failed could be missed."""
        if key in self._unseen:
            self._unseen.remove(key)
            if not self._unseen:
                self._wake_others(key, [up for fleet in self._fleets.values() for up in _next_up(fleet)])

    def forget(self, key: AppKey) -> None:
        for scope, fleet in list(self._fleets.items()):
            if fleet.pop(key, None):
                self._wake_others(key, _next_up(fleet))
            if not fleet:
                del self._fleets[scope]

    def obstacle(self, key: AppKey, layer: Layer) -> Problem | None:
        """None if it is the app's turn."""
        fleet = self._fleet(key, layer)
        if not self._unseen and key in _next_up(fleet):
            return None
        whose = f"The {layer.owner}'s new defaults"
        if failed := _in_stage(fleet, "failed", "wouldRetry"):
            return Problem("WaveStopped", f"{whose} failed in {failed[0]}, and go to no other app")
        return Problem("WaitingForWave", f"{whose} are being tried on other apps first")

    def proven(self, key: AppKey, layer: Layer, wanted: AppDefaults) -> AppDefaults:
        """For an app that has yet to run: `wanted`, or the old defaults while no app has passed with it."""
        version = layer.version(wanted)
        fleet = {other: each for other, each in self._fleet(key, layer).items() if each.version == version}
        if _in_stage(fleet, "passed") and not _in_stage(fleet, "failed", "wouldRetry"):
            return wanted
        held = (fleet[other].held for other in _in_stage(fleet, "failed", "wouldRetry", "trying", "waiting"))
        return next(filter(None, held), wanted)

    def _fleet(self, key: AppKey, layer: Layer) -> dict[AppKey, Standing]:
        return self._fleets.setdefault((layer, "" if layer is INSTALLATION else key.namespace), {})

    def _wake_others(self, key: AppKey, apps: Iterable[AppKey]) -> None:
        for app in set(apps) - {key}:
            self._wake(app)


def _in_stage(fleet: dict[AppKey, Standing], *stages: Stage) -> list[AppKey]:
    return sorted(
        (key for key, each in fleet.items() if each.stage in stages), key=lambda key: (fleet[key].order, key)
    )


def _next_up(fleet: dict[AppKey, Standing]) -> list[AppKey]:
    if len({each.version for each in fleet.values()}) > 1:
        return []
    counts = Counter(each.stage for each in fleet.values())
    if counts["failed"] or counts["wouldRetry"]:
        return [] if counts["trying"] else _in_stage(fleet, "wouldRetry")[:1]
    wave_ends_at, size = 1, 1
    while wave_ends_at <= counts["passed"]:
        size = min(2 * size, LARGEST_WAVE)
        wave_ends_at += size
    room = max(0, wave_ends_at - counts["passed"] - counts["trying"])
    return (_in_stage(fleet, "waiting") or ([] if counts["trying"] else _in_stage(fleet, "waitingLast")))[
        :room
    ]
