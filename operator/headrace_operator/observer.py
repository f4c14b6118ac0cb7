"""Reads one app and its children.

Watches only say what to read again: every object comes from a consistent read. So a plan never acts on
a cache that has not filled yet or that lacks the operator's own writes, and an idle app costs no request.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace_operator.api import Api, ApiError
from headrace_operator.checker import Checker
from headrace_operator.kinds import (
    APP_LABEL,
    CLAIM,
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    EVENT,
    FINALIZER,
    JOB,
    NETWORK_POLICY,
    POD,
    SERVICE,
    STATEFUL_SET,
    STREAM_APP,
    AppKey,
    Json,
    Kind,
)
from headrace_operator.observed import Observed, labels_of
from headrace_operator.plan.drift import applied_entry
from headrace_operator.plan.pod_spec import STATE_VOLUME
from headrace_operator.progress import Progress
from headrace_operator.reports import Reports
from headrace_operator.rollouts.tallies import Tallies
from headrace_operator.stores import Stores
from headrace_operator.zones import Zones


class Observer:
    """One worker at a time calls observe. Watches may call invalidate while it does."""

    def __init__(
        self, key: AppKey, api: Api, reports: Reports, checker: Checker, watched: Sequence[Kind]
    ) -> None:
        self._key = key
        self._api = api
        self._reports = reports
        self._checker = checker
        self._stores = Stores(checker)
        self._zones = Zones(api)
        self._progress = Progress()
        self._tallies = Tallies()
        self._watched = watched
        self._objects: dict[Kind, list[Json]] = {}
        self._fresh: set[Kind] = set()
        self._checked: tuple[tuple[str, int], StreamApp | Problem] | None = None

    def invalidate(self, kind: Kind) -> None:
        self._fresh.discard(kind)

    async def observe(self) -> Observed | None:
        """None means that the app is gone or going, and the garbage collector has its children."""
        resource = await self._one(STREAM_APP)
        if resource is None:
            return None
        deleting = "deletionTimestamp" in resource["metadata"]
        if deleting and FINALIZER not in resource["metadata"].get("finalizers", ()):
            return None
        namespace, job_name = self._key.namespace, self._key.clean_up_name
        observed = Observed(
            resource=resource,
            app=await self._check(resource),
            stateful_set=await self._one(STATEFUL_SET),
            service=await self._one(SERVICE),
            disruption_budget=await self._one(DISRUPTION_BUDGET),
            network_policy=await self._network_policy(),
            config_maps=tuple(await self._all(CONFIG_MAP)),
            instances=await self._reports.collect(await self._all(POD)),
            claims=tuple(await self._all(CLAIM)) if "storage" in resource["spec"] else (),
            clean_up_job=await self._api.get(JOB, namespace, job_name) if deleting else None,
        )
        observed = self._tallies.add_to(await self._stores.add_to(observed), time.monotonic())
        rollout = observed.status.rollout if observed.is_rolling else None
        return replace(
            observed,
            pod_refusal=await self._pod_refusal(observed),
            zones=await self._zones.of_nodes(observed),
            progress_at=self._progress.note(
                observed.instances, datetime.now(UTC), rollout.number if rollout else None
            ),
        )

    async def _network_policy(self) -> Json | None:
        """With policies off, it is read only to remove one from when they were on."""
        if NETWORK_POLICY in self._watched:
            return await self._one(NETWORK_POLICY)
        try:
            return next(iter(await self._all(NETWORK_POLICY)), None)
        except ApiError as error:
            if error.status != 403:
                raise
            self._objects[NETWORK_POLICY] = []
            self._fresh.add(NETWORK_POLICY)
            return None

    async def _check(self, resource: Json) -> StreamApp | Problem:
        version = (resource["metadata"]["uid"], resource["metadata"]["generation"])
        if self._checked is None or self._checked[0] != version:
            self._checked = (version, await self._checker.check(resource))
        return self._checked[1]

    async def _one(self, kind: Kind) -> Json | None:
        found = next(iter(await self._all(kind)), None)
        if found and kind != STREAM_APP and labels_of(found).get(APP_LABEL) != self._key.name:
            # No watch will tell of changes to it.
            self.invalidate(kind)
        return found

    async def _all(self, kind: Kind) -> list[Json]:
        if kind not in self._fresh:
            # Marked before the read, so that a change during it is not lost.
            self._fresh.add(kind)
            try:
                self._objects[kind] = await self._read(kind)
            except BaseException:
                self.invalidate(kind)
                raise
        return self._objects[kind]

    async def _read(self, kind: Kind) -> list[Json]:
        namespace, name = self._key
        if kind not in (POD, CONFIG_MAP, CLAIM):
            # By name, to see an object that has the name but is not the app's.
            found = await self._api.get(kind, namespace, name)
            if found and kind == STREAM_APP:
                # They are most of its size, and only children are checked for drift.
                found["metadata"].pop("managedFields", None)
            return [found] if found else []
        labelled = await self._api.find(kind, namespace, {"labelSelector": f"{APP_LABEL}={name}"})
        if kind == CONFIG_MAP:
            return labelled
        if kind == CLAIM:
            ours = rf"{STATE_VOLUME}-{name}-[0-9]+"
            return [claim for claim in labelled if re.fullmatch(ours, claim["metadata"]["name"])]
        return [_trimmed(pod) for pod in labelled if re.fullmatch(rf"{name}-[0-9]+", pod["metadata"]["name"])]

    async def _pod_refusal(self, observed: Observed) -> str | None:
        """Admission, such as Pod Security or a quota, judges pods, and tells only the StatefulSet."""
        stateful_set = observed.stateful_set
        missing = set(range(observed.replicas)) - {instance.ordinal for instance in observed.instances}
        if stateful_set is None or not missing or not observed.template_in_effect:
            return None
        selector = f"involvedObject.uid={stateful_set['metadata']['uid']},reason=FailedCreate"
        events = await self._api.find(EVENT, self._key.namespace, {"fieldSelector": selector})
        applied_at = (applied_entry(stateful_set) or {}).get("time", "")
        failures = [(event.get("lastTimestamp") or "", str(event["message"])) for event in events]
        failed_at, message = max(failures, default=("", None))
        return message if failed_at >= applied_at else None


def _trimmed(pod: Json) -> Json:
    """The rest is most of its size."""
    kept = ("name", "image", "imagePullPolicy", "resources")
    containers = [
        {field: each[field] for field in kept if field in each} for each in pod["spec"]["containers"]
    ]
    spec = {"nodeName": pod["spec"].get("nodeName"), "containers": containers}
    return {"metadata": {**pod["metadata"], "managedFields": []}, "spec": spec, "status": pod["status"]}
