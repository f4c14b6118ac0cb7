"""Lets a change of the defaults through the fleet: one app, then two, then four, and none after a failure.

It keeps nothing of its own. Each app's standing follows from its status, so a new leader carries on.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from headrace.model.report import Problem
from headrace.model.revisions import AppDefaults
from headrace_operator.defaults.layers import INSTALLATION, Layer
from headrace_operator.kinds import AppKey

LARGEST_WAVE = 16

Stage = Literal["apart", "waiting", "waitingLast", "trying", "passed", "failed", "wouldRetry"]
_FAILED: tuple[Stage, ...] = ("failed", "wouldRetry")


class Standing(NamedTuple):
    """Where one app is with the latest version of one layer."""

    version: str
    stage: Stage = "apart"
    """An app that is unhealthy or has no pods goes last, since its result would say nothing."""
    order: tuple[int, int] = (0, 0)
    held: AppDefaults | None = None
    """What it runs on meanwhile."""


class _Fleet:
    """The apps that share one layer. They are kept by version and stage, since every look at one asks."""

    def __init__(self) -> None:
        self.standings: dict[AppKey, Standing] = {}
        self.latest_version = ""
        self._apps: dict[str, defaultdict[Stage, set[AppKey]]] = {}

    def put(self, key: AppKey, standing: Standing) -> None:
        self.remove(key)
        self.standings[key], self.latest_version = standing, standing.version
        self._apps.setdefault(standing.version, defaultdict(set))[standing.stage].add(key)

    def remove(self, key: AppKey) -> bool:
        if (standing := self.standings.pop(key, None)) is None:
            return False
        stages = self._apps[standing.version]
        stages[standing.stage].remove(key)
        if not any(stages.values()):
            del self._apps[standing.version]
        return True

    def first(self, count: int, version: str, *stages: Stage) -> list[AppKey]:
        """Some app must have the version."""
        apps = (key for stage in stages for key in self._apps[version][stage])
        return heapq.nsmallest(count, apps, key=lambda key: (self.standings[key].order, key))

    def next_up(self) -> list[AppKey]:
        """No app, while some have yet to hear of the latest version."""
        if len(self._apps) != 1:
            return []
        [(version, apps)] = self._apps.items()
        passed, trying = len(apps["passed"]), len(apps["trying"])
        if apps["failed"] or apps["wouldRetry"]:
            return [] if trying else self.first(1, version, "wouldRetry")
        room = max(0, _end_of_wave(passed) - passed - trying)
        return self.first(room, version, "waiting" if apps["waiting"] or trying else "waitingLast")


class Waves:
    """`wake` is called with each app whose turn may have come."""

    def __init__(self, apps: Iterable[AppKey], wake: Callable[[AppKey], None]) -> None:
        self._unseen = set(apps)
        self._wake = wake
        self._fleets: defaultdict[tuple[Layer, str], _Fleet] = defaultdict(_Fleet)

    def note(self, key: AppKey, layer: Layer, standing: Standing) -> None:
        fleet = self._fleet(key, layer)
        if fleet.standings.get(key) == standing:
            return
        if standing.version != fleet.latest_version:
            self._wake_others(
                key, (app for app, it in fleet.standings.items() if it.version != standing.version)
            )
        fleet.put(key, standing)
        self._wake_others(key, fleet.next_up())

    def seen(self, key: AppKey) -> None:
        """Until every app has been looked at, one that has failed could be missed."""
        if key in self._unseen:
            self._unseen.remove(key)
            if not self._unseen:
                self._wake_others(key, [up for fleet in self._fleets.values() for up in fleet.next_up()])

    def forget(self, key: AppKey) -> None:
        for scope, fleet in list(self._fleets.items()):
            if fleet.remove(key):
                self._wake_others(key, fleet.next_up())
            if not fleet.standings:
                del self._fleets[scope]

    def obstacle(self, key: AppKey, layer: Layer) -> Problem | None:
        """For an app whose standing has been noted. None if it is its turn."""
        fleet = self._fleet(key, layer)
        if not self._unseen and key in fleet.next_up():
            return None
        whose = f"The {layer.owner}'s new defaults"
        if failed := fleet.first(1, fleet.standings[key].version, *_FAILED):
            return Problem("WaveStopped", f"{whose} failed in {failed[0]}, and go to no other app")
        return Problem("WaitingForWave", f"{whose} are being tried on other apps first")

    def proven(self, key: AppKey, layer: Layer, wanted: AppDefaults) -> AppDefaults:
        """For a noted app that has yet to run: `wanted`, or the old defaults while no app has passed."""
        fleet, version = self._fleet(key, layer), layer.version(wanted)
        if fleet.first(1, version, "passed") and not fleet.first(1, version, *_FAILED):
            return wanted
        others = fleet.first(len(fleet.standings), version, *_FAILED, "trying", "waiting")
        return next(filter(None, (fleet.standings[other].held for other in others)), wanted)

    def _fleet(self, key: AppKey, layer: Layer) -> _Fleet:
        return self._fleets[layer, "" if layer is INSTALLATION else key.namespace]

    def _wake_others(self, key: AppKey, apps: Iterable[AppKey]) -> None:
        for app in set(apps) - {key}:
            self._wake(app)


def _end_of_wave(passed: int) -> int:
    """How many apps will have passed when the wave that is now due is over."""
    end, size = 1, 1
    while end <= passed:
        size = min(2 * size, LARGEST_WAVE)
        end += size
    return end
