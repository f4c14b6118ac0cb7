"""Checks the watches against the API server, since a stalled watch looks just like a quiet one.

Each audit lists the metadata of every watched kind. Whatever a watch has missed is reconciled anyway,
deletions included, which kopf drops when it relists. A watch that stays behind fails the liveness probe.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from headrace_operator import metrics
from headrace_operator.api import Api
from headrace_operator.kinds import APP_LABEL, STREAM_APP, WATCHED, AppKey, Json, Kind
from headrace_operator.observed import labels_of

logger = logging.getLogger(__name__)

AUDIT_SECONDS = 30
# Longer than kopf takes to give up on a silent connection and open another.
STALL_SECONDS = 150


class _Version(NamedTuple):
    app: AppKey
    resource_version: str


class _Heard(NamedTuple):
    version: _Version
    at: float


class WatchAudit:
    def __init__(self, changed: Callable[[Kind, AppKey], None], kinds: Sequence[Kind] = WATCHED) -> None:
        self.kinds = kinds
        self._changed = changed
        self._heard: dict[Kind, dict[str, _Heard]] = {kind: {} for kind in kinds}
        self._behind_since: dict[Kind, dict[str, float]] = {kind: {} for kind in kinds}
        self._stalled: set[Kind] = set()
        self.unready: str | None = "the API server has not been read yet"

    @property
    def unhealthy(self) -> str | None:
        stalled = ", ".join(sorted(kind.plural for kind in self._stalled))
        return f"the watch of {stalled} has stalled" if stalled else None

    def hear(self, kind: Kind, resource: Json, deleted: bool, now: float) -> None:
        metrics.WATCH_EVENTS.labels(kind.name).inc()
        uid, latest = resource["metadata"]["uid"], _Heard(_version(kind, resource), now)
        before = self._heard[kind].pop(uid, latest)
        if not deleted:
            self._heard[kind][uid] = latest
        self._behind_since[kind].pop(uid, None)
        # They differ when a child's label was edited.
        for app in {before.version.app, latest.version.app}:
            self._changed(kind, app)

    def compare(self, kind: Kind, listed: Sequence[Json], listed_at: float) -> None:
        heard = self._heard[kind]
        # What was heard while the list was on its way may be newer than the list.
        newer = {uid for uid, each in heard.items() if each.at >= listed_at}
        actual = {resource["metadata"]["uid"]: _version(kind, resource) for resource in listed}
        for uid in heard.keys() - actual.keys() - newer:
            self._changed(kind, heard.pop(uid).version.app)
        behind = [
            uid for uid in actual.keys() - newer if uid not in heard or heard[uid].version != actual[uid]
        ]
        for uid in behind:
            self._changed(kind, actual[uid].app)
        self._behind_since[kind] = {uid: self._behind_since[kind].get(uid, listed_at) for uid in behind}
        if any(listed_at - since >= STALL_SECONDS for since in self._behind_since[kind].values()):
            self._stalled.add(kind)
        else:
            self._stalled.discard(kind)

    async def run(self, api: Api, namespaces: Sequence[str]) -> None:
        while True:
            try:
                for kind in self.kinds:
                    await self._audit(api, kind, namespaces)
                self.unready = None
            except Exception as error:
                # A restart would not bring the API server back, so this is not for the liveness probe.
                self.unready = f"the API server cannot be read: {error!r}"
                logger.warning("%s", self.unready)
            await asyncio.sleep(5 if self.unready else AUDIT_SECONDS)

    async def _audit(self, api: Api, kind: Kind, namespaces: Sequence[str]) -> None:
        query = {} if kind == STREAM_APP else {"labelSelector": APP_LABEL}
        started_at = time.monotonic()
        listed: list[Json] = []
        for namespace in namespaces or [""]:
            listed += await api.find(kind, namespace, query, metadata_only=True)
        self.compare(kind, listed, started_at)


def _version(kind: Kind, resource: Json) -> _Version:
    metadata = resource["metadata"]
    name = metadata["name"] if kind == STREAM_APP else labels_of(resource).get(APP_LABEL, "")
    return _Version(AppKey(metadata["namespace"], name), metadata["resourceVersion"])
