"""Reads the zones of the nodes that an app's pods are on. Belongs to one app."""

import logging
import time

from headrace.model.app import StreamApp
from headrace_operator.api import Api, ApiError
from headrace_operator.kinds import NODE, ZONE_LABEL
from headrace_operator.observed import Observed, labels_of

logger = logging.getLogger(__name__)

_ASK_AGAIN_SECONDS = 300


class Zones:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, tuple[float, str | None]] = {}

    async def of_nodes(self, observed: Observed) -> dict[str, str]:
        """Only standbys are placed by zone, so no other app costs a request or needs the right."""
        if not (isinstance(observed.app, StreamApp) and observed.app.spec.standbys):
            return {}
        nodes = {each.node for each in observed.instances if each.node and each.zone is None}
        now = time.monotonic()
        self._known = {node: kept for node, kept in self._known.items() if now < kept[0]}
        for node in nodes - self._known.keys():
            self._known[node] = (now + _ASK_AGAIN_SECONDS, await self._read(node, observed))
        return {node: zone for node, (_, zone) in self._known.items() if zone}

    async def _read(self, name: str, observed: Observed) -> str | None:
        try:
            node = await self._api.get(NODE, "", name)
        except ApiError as error:
            logger.info("%s: standbys are placed without the zone of node %s: %s", observed.key, name, error)
            return None
        return labels_of(node).get(ZONE_LABEL) if node else None
