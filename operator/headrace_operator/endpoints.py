"""Probes and metrics. They share the workers' event loop, so a loop that hangs fails its probes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from headrace_operator.lease import Lease
from headrace_operator.watch_audit import WatchAudit


@asynccontextmanager
async def serve(port: int, audit: WatchAudit, lease: Lease | None) -> AsyncIterator[None]:
    async def liveness(_: web.Request) -> web.Response:
        return _verdict(audit.unhealthy)

    async def readiness(_: web.Request) -> web.Response:
        return _verdict(audit.unhealthy or audit.unready or (lease.unreachable if lease else None))

    app = web.Application()
    app.router.add_get("/healthz", liveness)
    app.router.add_get("/readyz", readiness)
    app.router.add_get("/metrics", _metrics)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port).start()
        yield
    finally:
        await runner.cleanup()


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})


def _verdict(fault: str | None) -> web.Response:
    return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")
