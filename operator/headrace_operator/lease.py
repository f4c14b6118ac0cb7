"""Elects one operator to act, through a Lease.

Clocks are never compared. Another's Lease has run out once it has been seen unchanged for its duration, and
the holder stops writing well before that, counted from before it asked for its last renewal.
"""

import asyncio
import contextlib
import logging
import socket
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from headrace_operator.api import Api, ApiError
from headrace_operator.kinds import LEASE, Json

logger = logging.getLogger(__name__)

DURATION_SECONDS = 10
_TRUSTED_FOR_SECONDS, _RENEW_EVERY_SECONDS, _LOOK_EVERY_SECONDS = 8, 2, 1
_REQUEST_SECONDS = 3


class Lease:
    def __init__(
        self, api: Api, namespace: str, name: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        # A container that restarts keeps its pod's name, and must not pass for its earlier self.
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self.unreachable: str | None = None
        self._api = api
        self._place = {"namespace": namespace, "name": name}
        self._clock = clock
        self._held_until = float("-inf")
        self._seen: tuple[str, float] = ("", 0)

    def seconds_left(self) -> float:
        """For which no other operator can be acting."""
        return self._held_until - self._clock()

    async def acquire(self) -> None:
        while not await self.try_to_hold():
            await asyncio.sleep(_LOOK_EVERY_SECONDS)

    async def keep(self) -> None:
        """Returns once it has run out. It is not renewed after that, since another may have acted."""
        pause = _RENEW_EVERY_SECONDS
        while True:
            await asyncio.sleep(min(pause, max(0, self.seconds_left())))
            if self.seconds_left() <= 0:
                return
            pause = _RENEW_EVERY_SECONDS if await self.try_to_hold() else _LOOK_EVERY_SECONDS

    async def try_to_hold(self) -> bool:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                held, self.unreachable = await self._try(), None
        except Exception as error:
            if isinstance(error, ApiError) and error.is_race:
                return False
            held, self.unreachable = False, f"the Lease cannot be used: {error!r}"
            logger.warning("%s", self.unreachable)
        return held

    async def release(self) -> None:
        """Call it once nothing more is written. The next leader then need not wait."""
        self._held_until = float("-inf")
        with contextlib.suppress(Exception):
            async with asyncio.timeout(_REQUEST_SECONDS):
                live = await self._api.get(LEASE, *self._place.values())
                if live and live["spec"].get("holderIdentity") == self.identity:
                    await self._api.replace(LEASE, {**live, "spec": {**live["spec"], "holderIdentity": ""}})

    async def _try(self) -> bool:
        asked_at = self._clock()
        live = await self._api.get(LEASE, *self._place.values())
        spec: Json = live.get("spec", {}) if live else {}
        version, holder = live["metadata"]["resourceVersion"] if live else "", spec.get("holderIdentity")
        if version != self._seen[0]:
            self._seen = (version, self._clock())
        # A Lease that has been deleted may still have a holder, who has yet to notice.
        is_anothers = (
            bool(holder and holder != self.identity)
            if live
            else self._seen[1] > 0 and self.seconds_left() <= 0
        )
        if is_anothers:
            self._held_until = float("-inf")
            if asked_at - self._seen[1] < spec.get("leaseDurationSeconds", DURATION_SECONDS):
                return False
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if holder != self.identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self.identity, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
        if live:
            await self._api.replace(LEASE, {**live, "spec": spec})
        else:
            await self._api.create(LEASE, {"metadata": self._place, "spec": spec})
        self._held_until = asked_at + _TRUSTED_FOR_SECONDS
        return True
