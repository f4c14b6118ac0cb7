"""Finds out what an app's working pods store, and what its spec would. Belongs to one app."""

from dataclasses import replace

import msgspec

from headrace.model.revisions import MANIFEST_FILE
from headrace.model.signatures import Signature
from headrace_operator.checker import Checker
from headrace_operator.kinds import Json
from headrace_operator.observed import Observed, revision_of


class Stores:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._known: dict[str, list[Signature] | None] = {}

    async def add_to(self, observed: Observed) -> Observed:
        # A thread is given tasks only after its topology has been recorded in Kafka.
        revisions = {
            each.revision
            for each in observed.instances
            if each.report and any(thread.tasks for thread in each.report.threads)
        }
        manifests = {
            revision_of(each): each.get("data", {}).get(MANIFEST_FILE, "")
            for each in observed.config_maps
            if revision_of(each) in revisions
        }
        if not manifests:
            return observed
        spec_version = f"{observed.resource['metadata']['uid']} {observed.generation}"
        known = {key: self._known[key] for key in (spec_version, *manifests.values()) if key in self._known}
        if spec_version not in known:
            known[spec_version] = await self._checker.signatures(observed.resource)
        for manifest in set(manifests.values()) - known.keys():
            known[manifest] = await self._of_manifest(manifest)
        self._known = known
        working = {revision: known[manifest] for revision, manifest in manifests.items()}
        return replace(observed, working_stores=working, wanted_stores=known[spec_version])

    async def _of_manifest(self, manifest: str) -> list[Signature] | None:
        try:
            return await self._checker.signatures(msgspec.json.decode(manifest, type=Json))
        except (msgspec.DecodeError, KeyError):
            # Someone has replaced the ConfigMap, which the plan will put back.
            return None
