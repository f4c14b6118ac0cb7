import asyncio

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from headrace_operator.reports import Reports
from tests.unit.operator.builders import pod

REPORT = pod(0, "revision").report


def collect(*answers):
    """The report after each answer, from a pod on the loopback address. None never answers."""
    remaining = list(answers)

    async def status(_):
        answer = remaining.pop(0)
        return await asyncio.Future() if answer is None else answer

    async def run():
        app = web.Application()
        app.router.add_get("/status", status)
        async with TestServer(app) as server, aiohttp.ClientSession() as session:
            running = pod(0, "revision").pod
            running["status"]["podIP"] = server.host
            reports = Reports(session, server.port)
            return [(await reports.collect([running]))[0].report for _ in answers]

    return asyncio.run(run())


def answer(report, padding=0):
    return web.Response(body=msgspec.json.encode(report) + b" " * padding)


@pytest.mark.parametrize("status", [204, 302, 404])
def test_a_pod_is_told_of_its_successor_once_whatever_it_answers(status):
    heard = []

    async def successor(request):
        heard.append(request.method)
        return web.Response(status=status, headers={"Location": "/successor"})

    async def run():
        app = web.Application()
        app.router.add_route("*", "/successor", successor)
        async with TestServer(app) as server, aiohttp.ClientSession() as session:
            stopping = pod(0, "revision", terminating=True)
            stopping.pod["status"]["podIP"] = server.host
            await Reports(session, server.port).announce_successor(stopping)

    asyncio.run(run())
    assert heard == ["POST"]


def test_one_slow_answer_keeps_the_last_report():
    assert collect(answer(REPORT), None) == [REPORT, REPORT]


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param(web.Response(status=500), id="error"),
        pytest.param(web.Response(text="{}"), id="not a report"),
        pytest.param(web.Response(status=302, headers={"Location": "/status"}), id="redirect"),
        pytest.param(answer(REPORT, padding=5 << 20), id="too long"),
        pytest.param(answer(pod(1, "revision").report), id="another pod's"),
    ],
)
def test_a_bad_answer_is_no_report(bad):
    assert collect(bad, answer(REPORT)) == [None, REPORT]
