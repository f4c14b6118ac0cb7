"""Two candidates, on one clock that the test moves, and a Lease that refuses stale writes."""

import asyncio
import copy

import pytest

from headrace_operator.api import Api, ApiError, DeposedError
from headrace_operator.kinds import POD
from headrace_operator.lease import DURATION_SECONDS, Lease


class Server:
    def __init__(self):
        self.now, self.lease, self.version = 100.0, None, 0
        self.delay = 0

    def candidate(self):
        return Lease(self, "system", "operator", lambda: self.now)

    async def get(self, *_):
        return copy.deepcopy(self.lease)

    async def create(self, _, body):
        self.now, self.version = self.now + self.delay, self.version + 1
        self.lease = {**body, "metadata": {**body["metadata"], "resourceVersion": str(self.version)}}

    async def replace(self, kind, body):
        if body["metadata"]["resourceVersion"] != str(self.version):
            raise ApiError(409, "stale")
        await self.create(kind, body)


def holds(lease):
    return asyncio.run(lease.try_to_hold())


@pytest.mark.parametrize("delay", [0, 2.5], ids=["prompt", "slow to answer"])
@pytest.mark.parametrize("deleted", [False, True], ids=["kept", "deleted"])
def test_a_silent_leader_has_stopped_before_another_begins(delay, deleted):
    server = Server()
    first, second = server.candidate(), server.candidate()
    server.delay = delay
    assert holds(first) and not holds(second)
    server.delay, since = 0, server.now
    if deleted:
        server.lease = None
    while not holds(second):
        server.now += 1
    assert first.seconds_left() < 0 < second.seconds_left()
    assert server.now - since == DURATION_SECONDS
    assert not holds(first)


def test_a_leader_that_renews_keeps_the_lease_and_one_that_stops_hands_it_over_at_once():
    server = Server()
    first, second = server.candidate(), server.candidate()
    for _ in range(20):
        assert holds(first) and not holds(second)
        server.now += 2
    asyncio.run(first.release())
    assert first.seconds_left() < 0 and holds(second)


def test_no_write_is_sent_once_the_lease_has_run_out():
    class Client:
        async def param_serialize(self, *arguments, **_):
            return arguments

        async def call_api(self, *arguments, **_):
            raise AssertionError(f"{arguments} was sent")

    with pytest.raises(DeposedError):
        asyncio.run(Api(Client(), lambda: -0.1).delete(POD, "shop", "app-0", "uid"))
