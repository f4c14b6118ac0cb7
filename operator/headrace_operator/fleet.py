"""One term of acting: a reconciler for each app, and workers that run them."""

import asyncio
import logging
from contextlib import aclosing

import aiohttp

from headrace_operator import metrics
from headrace_operator.api import Api
from headrace_operator.checker import Checker
from headrace_operator.defaults.namespaces import NamespaceDefaults
from headrace_operator.defaults.waves import Waves
from headrace_operator.installation import Installation
from headrace_operator.kinds import STREAM_APP, AppKey, Kind
from headrace_operator.observer import Observer
from headrace_operator.reconciler import Reconciler
from headrace_operator.reports import Reports
from headrace_operator.work_queue import WorkQueue

logger = logging.getLogger(__name__)

_WORKERS = 16
_RETRY_SECONDS = 1


class Fleet:
    def __init__(self, api: Api, session: aiohttp.ClientSession, installation: Installation) -> None:
        self._api = api
        self._session = session
        self._installation = installation
        self._queue = WorkQueue()
        self._checker = Checker()
        self._namespace_defaults = NamespaceDefaults(api)
        self._waves = Waves((), self._queue.add)
        self._reconcilers: dict[AppKey, Reconciler] = {}

    def changed(self, kind: Kind, key: AppKey) -> None:
        if reconciler := self._reconcilers.get(key):
            reconciler.observer.invalidate(kind)
        if key.name:
            self._queue.add(key)

    async def run(self) -> None:
        """Until it is cancelled."""
        self._waves = Waves(apps := await self._list_apps(), self._queue.add)
        for key in apps:
            self._queue.add(key)
        metrics.QUEUE_DEPTH.set_function(lambda: len(self._queue))
        metrics.LEADER.set(1)
        try:
            async with aclosing(self._checker), asyncio.TaskGroup() as workers:
                for _ in range(_WORKERS):
                    workers.create_task(self._queue.work(self._reconcile))
        finally:
            self._queue.close()
            metrics.QUEUE_DEPTH.set_function(lambda: 0)
            metrics.LEADER.set(0)
            for key in self._reconcilers:
                metrics.forget_app(key)

    async def _list_apps(self) -> list[AppKey]:
        while True:
            try:
                lists = [
                    await self._api.find(STREAM_APP, each, {}, metadata_only=True)
                    for each in self._installation.namespaces or [""]
                ]
                return [
                    AppKey(it["metadata"]["namespace"], it["metadata"]["name"])
                    for each in lists
                    for it in each
                ]
            except Exception as error:
                logger.warning("StreamApps cannot be listed: %r", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _reconcile(self, key: AppKey) -> float | None:
        if key not in self._reconcilers:
            reports = Reports(self._session)
            observer = Observer(key, self._api, reports, self._checker, self._installation.watched)
            self._reconcilers[key] = Reconciler(
                self._api, observer, reports, self._installation, self._namespace_defaults, self._waves
            )
        delay = await self._reconcilers[key].reconcile()
        if delay is None:
            del self._reconcilers[key]
            self._waves.forget(key)
            # Its reconciler says so only of an app that it has found.
            self._waves.seen(key)
            metrics.forget_app(key)
        return delay
