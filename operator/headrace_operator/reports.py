"""Talks to an app's pods: asks for their reports, and tells one that stops of its successor."""

import asyncio
import logging
import re
import time

import aiohttp
import msgspec

from headrace.model.report import InstanceReport, Outcome
from headrace_operator.kinds import Json
from headrace_operator.observed import Instance
from headrace_operator.plan.pod_spec import HTTP_PORT

logger = logging.getLogger(__name__)

_TIMEOUT = aiohttp.ClientTimeout(total=2)
_MAX_BYTES = 4 << 20
# One slow answer from a busy pod should not make the app unready.
_KEEP_SECONDS = 10
_NUMBER = rb"(\d{1,17}\.\d+(?:e\+[01]\d)?)"


class Reports:
    """Belongs to one app, and so to one worker at a time."""

    def __init__(self, session: aiohttp.ClientSession, port: int = HTTP_PORT) -> None:
        self._session = session
        self._port = port
        self._latest: dict[str, tuple[float, InstanceReport]] = {}

    async def collect(self, pods: list[Json]) -> tuple[Instance, ...]:
        instances = await asyncio.gather(*(self._ask(Instance(pod)) for pod in pods))
        oldest = time.monotonic() - _KEEP_SECONDS
        self._latest = {container: kept for container, kept in self._latest.items() if kept[0] > oldest}
        return tuple(sorted(instances, key=lambda instance: instance.ordinal))

    async def _ask(self, instance: Instance) -> Instance:
        address = instance.pod["status"].get("podIP")
        if not address or not instance.running:
            return instance
        container = instance.container_status["containerID"]
        try:
            report = msgspec.json.decode(await self._fetch(address, "/status"), type=InstanceReport)
            if report.version == 1 and any(thread.tasks for thread in report.threads):
                report.outcomes = _outcomes_in(await self._fetch(address, "/metrics"))
        except TimeoutError:
            taken, kept = self._latest.get(container, (0, None))
            return Instance(instance.pod, kept if time.monotonic() - taken < _KEEP_SECONDS else None)
        except (aiohttp.ClientError, msgspec.DecodeError) as error:
            logger.debug("no report from pod %s: %s", instance.name, error)
            return instance
        # The address of a pod that has just gone may already be another's.
        if report.name != instance.name:
            return instance
        self._latest[container] = (time.monotonic(), report)
        return Instance(instance.pod, report)

    async def announce_successor(self, instance: Instance) -> None:
        """A word that is lost is made up for by the next."""
        url = self._url(instance.pod["status"]["podIP"], "/successor")
        try:
            async with self._session.post(
                url, timeout=_TIMEOUT, allow_redirects=False, raise_for_status=True
            ):
                pass
        except (aiohttp.ClientError, TimeoutError) as error:
            logger.debug("pod %s was not told of its successor: %s", instance.name, error)

    def _url(self, address: str, path: str) -> str:
        host = f"[{address}]" if ":" in address else address
        return f"http://{host}:{self._port}{path}"

    async def _fetch(self, address: str, path: str) -> bytes:
        url = self._url(address, path)
        # The pod runs the user's code, so its answer may neither redirect the operator nor fill its memory.
        async with self._session.get(
            url, timeout=_TIMEOUT, allow_redirects=False, auto_decompress=False, raise_for_status=True
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > _MAX_BYTES:
                    raise aiohttp.ClientPayloadError(f"the report has more than {_MAX_BYTES} bytes")
        return bytes(content)


def _outcomes_in(metrics: bytes) -> dict[str, Outcome]:
    """The runtime of format 1 counts only here, and not by task."""
    records, failed = (
        sum(
            float(value)
            for value in re.findall(rb"^headrace_%b_total\{.*\} %b$" % (name, _NUMBER), metrics, re.MULTILINE)
        )
        for name in (b"records_consumed", b"record_errors")
    )
    return {"*/0": Outcome(int(records), int(failed))} if records else {}
