"""Starts the operator. Every replica watches, and the one that holds the Lease acts, on one event loop."""

import asyncio
import logging
import warnings

import aiohttp
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import ConfigException, load_config

from headrace._errors import HeadraceError
from headrace_operator.api import Api, ApiError
from headrace_operator.crd.definition import definition
from headrace_operator.endpoints import serve
from headrace_operator.fleet import Fleet
from headrace_operator.installation import Installation
from headrace_operator.kinds import CRD, AppKey, Kind
from headrace_operator.lease import Lease
from headrace_operator.watch_audit import WatchAudit
from headrace_operator.watches import watch

logger = logging.getLogger(__name__)


class _Replica:
    def __init__(self, client: ApiClient, pods: aiohttp.ClientSession, installation: Installation) -> None:
        self._client = client
        self._pods = pods
        self._installation = installation
        self._fleet: Fleet | None = None

    def changed(self, kind: Kind, key: AppKey) -> None:
        if self._fleet is not None:
            self._fleet.changed(kind, key)

    async def serve(self, lease: Lease | None) -> None:
        if lease is None:
            return await self._act(Api(self._client))
        try:
            while True:
                await lease.acquire()
                logger.info("holding the Lease as %s", lease.identity)
                async with asyncio.TaskGroup() as term:
                    acting = term.create_task(self._act(Api(self._client, lease.seconds_left)))
                    await lease.keep()
                    acting.cancel()
                logger.warning("the Lease has run out, so this replica has stopped acting")
        finally:
            await lease.release()

    async def _act(self, api: Api) -> None:
        self._fleet = Fleet(api, self._pods, self._installation)
        try:
            await self._fleet.run()
        finally:
            self._fleet = None


def run(installation: Installation, lease: str | None, http_port: int) -> None:
    """Run until SIGTERM. `lease` is NAMESPACE/NAME. With none, no other operator may be running."""
    # kopf logs each handled event.
    logging.getLogger("kopf").setLevel(logging.WARNING)
    if lease is not None and (len(place := lease.split("/")) != 2 or not all(place)):
        raise HeadraceError(f"--lease must be NAMESPACE/NAME, not {lease!r}")
    asyncio.run(_operate(installation, lease, http_port))


async def _operate(installation: Installation, lease_name: str | None, http_port: int) -> None:
    configuration, namespaces = await _credentials(), installation.namespaces
    logger.info("watching StreamApps in %s", ", ".join(namespaces) or "all namespaces")
    # With no limit, pods that never answer cannot use up the connections of those that do.
    pods = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, force_close=True))
    # The Lease has connections of its own, so that a busy fleet cannot delay its renewal.
    async with pods, ApiClient(configuration) as client, ApiClient(configuration) as for_lease:
        namespace, _, name = (lease_name or "").partition("/")
        lease = Lease(Api(for_lease), namespace, name) if lease_name else None
        replica = _Replica(client, pods, installation)
        audit = WatchAudit(replica.changed, installation.watched)
        async with serve(http_port, audit, lease), asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(each) for each in (replica.serve(lease), audit.run(Api(client), namespaces))
            ]
            await watch(configuration, namespaces, audit, tasks)


def apply_crd() -> None:
    """Helm installs a CRD, but never updates one."""

    async def apply() -> None:
        async with ApiClient(await _credentials()) as client:
            await Api(client).apply(CRD, definition())

    try:
        asyncio.run(apply())
    except (ApiError, aiohttp.ClientError, TimeoutError) as error:
        raise HeadraceError(f"the CRD cannot be applied: {error}") from None
    logger.info("the CRD is up to date")


async def _credentials() -> Configuration:
    configuration = Configuration()
    try:
        # The client warns when there is no kubeconfig, which in a pod is the normal case.
        with warnings.catch_warnings(action="ignore"):
            await load_config(client_configuration=configuration)  # type: ignore[no-untyped-call]
    except ConfigException as error:
        raise HeadraceError(f"found neither a usable kubeconfig nor a service account: {error}") from None
    return configuration
