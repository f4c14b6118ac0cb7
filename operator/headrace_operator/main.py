"""Starts the operator: watches feed one queue, and workers reconcile, all on one event loop."""

import asyncio
import logging
import warnings
from contextlib import aclosing

import aiohttp
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import ConfigException, load_config

from headrace._errors import HeadraceError
from headrace_operator import metrics
from headrace_operator.api import Api
from headrace_operator.checker import Checker
from headrace_operator.endpoints import serve
from headrace_operator.kinds import AppKey, Kind
from headrace_operator.observer import Observer
from headrace_operator.plan.pod_spec import AppDefaults
from headrace_operator.reconciler import Reconciler
from headrace_operator.reports import Reports
from headrace_operator.watch_audit import WatchAudit
from headrace_operator.watches import watch
from headrace_operator.work_queue import WorkQueue

logger = logging.getLogger(__name__)

_WORKERS = 16


class _Fleet:
    """A reconciler for each app that exists."""

    def __init__(self, api: Api, session: aiohttp.ClientSession, defaults: AppDefaults) -> None:
        self.queue = WorkQueue()
        self.checker = Checker()
        self._api = api
        self._session = session
        self._defaults = defaults
        self._reconcilers: dict[AppKey, Reconciler] = {}

    def changed(self, kind: Kind, key: AppKey) -> None:
        if reconciler := self._reconcilers.get(key):
            reconciler.observer.invalidate(kind)
        if key.name:
            self.queue.add(key)

    async def reconcile(self, key: AppKey) -> float | None:
        if key not in self._reconcilers:
            reports = Reports(self._session)
            observer = Observer(key, self._api, reports, self.checker)
            self._reconcilers[key] = Reconciler(self._api, observer, reports, self._defaults)
        delay = await self._reconcilers[key].reconcile()
        if delay is None:
            del self._reconcilers[key]
            metrics.forget_app(key)
        return delay


def run(namespaces: list[str], app_image: str, app_image_pull_policy: str | None, http_port: int) -> None:
    """Run until SIGTERM. An empty list of namespaces means all."""
    # kopf logs each handled event.
    logging.getLogger("kopf").setLevel(logging.WARNING)
    asyncio.run(_operate(sorted(set(namespaces)), AppDefaults(app_image, app_image_pull_policy), http_port))


async def _operate(namespaces: list[str], defaults: AppDefaults, http_port: int) -> None:
    configuration = await _credentials()
    logger.info("watching StreamApps in %s", ", ".join(namespaces) or "all namespaces")
    # With no limit, pods that never answer cannot use up the connections of those that do.
    pods = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, force_close=True))
    async with pods, ApiClient(configuration) as client:
        api = Api(client)
        fleet = _Fleet(api, pods, defaults)
        metrics.QUEUE_DEPTH.set_function(lambda: len(fleet.queue))
        audit = WatchAudit(fleet.changed)
        async with serve(http_port, audit), aclosing(fleet.checker), asyncio.TaskGroup() as group:
            tasks = [group.create_task(fleet.queue.work(fleet.reconcile)) for _ in range(_WORKERS)]
            tasks.append(group.create_task(audit.run(api, namespaces)))
            await watch(configuration, namespaces, audit)
            for task in tasks:
                task.cancel()


async def _credentials() -> Configuration:
    configuration = Configuration()
    try:
        # The client warns when there is no kubeconfig, which in a pod is the normal case.
        with warnings.catch_warnings(action="ignore"):
            await load_config(client_configuration=configuration)  # type: ignore[no-untyped-call]
    except ConfigException as error:
        raise HeadraceError(f"found neither a usable kubeconfig nor a service account: {error}") from None
    return configuration
