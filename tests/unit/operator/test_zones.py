import asyncio

import pytest

from headrace_operator.api import ApiError
from headrace_operator.kinds import ZONE_LABEL
from headrace_operator.zones import Zones
from tests.unit.operator.builders import running_app

LABELS = {"node-0": {ZONE_LABEL: "east"}, "node-1": {}}


class Nodes:
    def __init__(self, allowed):
        self.asked = []
        self._allowed = allowed

    async def get(self, kind, namespace, name):
        self.asked.append(name)
        if not self._allowed:
            raise ApiError(403, "forbidden")
        return {"metadata": {"labels": LABELS[name]}}


@pytest.mark.parametrize(
    ("standbys", "allowed", "found", "requests"),
    [(1, True, {"node-0": "east"}, 2), (1, False, {}, 2), (0, True, {}, 0)],
    ids=["read", "forbidden", "no standbys"],
)
def test_a_node_is_asked_for_once_and_only_for_standbys(standbys, allowed, found, requests):
    nodes, observed = Nodes(allowed), running_app(standbys=standbys)
    zones = Zones(nodes)
    assert [asyncio.run(zones.of_nodes(observed)) for _ in range(2)] == [found, found]
    assert len(nodes.asked) == requests
