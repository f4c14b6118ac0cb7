"""Answers of the console's API for what the demo cannot show: a large fleet, a large app, and rollouts."""

import math
import random

import msgspec

from headrace._cli.ui import views
from headrace.model.inspection import Step

NOW = 1_750_000_000.0
LIVE = views.Freshness(state="live", read_at=NOW)
SLOW_STEP = "enrich-7-15"
_SICKNESSES = [
    ("failed", "MissingTopics", "The topic payments does not exist."),
    ("unreachable", "NoAnswer", "No instance answers."),
    ("degraded", "Behind", "It is 4 min behind, and its target is 30 s."),
    ("progressing", "RollingOut", "1 of 3 instances has the new revision."),
]


def answer(page, path, view):
    """`view` gives each answer to /api/`path`."""
    page.route(
        f"**/api/{path}?*",
        lambda route: route.fulfill(body=msgspec.json.encode(view()), content_type="application/json"),
    )


def app_row(number):
    chance = random.Random(number)
    health, reason, message = _SICKNESSES[number // 2] if number < 8 else ("healthy", "Running", "It runs.")
    namespace, name = f"team-{number % 12}", f"app-{number}"
    row = views.AppRow(
        id=f"{namespace}/{name}",
        name=name,
        namespace=namespace,
        health=health,
        reason=reason,
        message=message,
    )
    if health in ("failed", "unreachable"):
        return row
    is_behind = health == "degraded"
    lags = [chance.uniform(50, 100) + is_behind * 40_000 * reading for reading in range(20)]
    return msgspec.structs.replace(
        row,
        lag=int(lags[-1]),
        lags=lags,
        trend="rising" if is_behind else "steady",
        seconds_behind=240 if is_behind else chance.random(),
        target_seconds=30,
        rate=100.0 * number,
        instances=3,
        ready_instances=3,
        threads=6,
        tasks=12,
        running_tasks=12,
    )


def fleet(apps=500):
    rows = [app_row(number) for number in range(apps)]
    return views.Fleet(mode="cluster", title="production", now=NOW, freshness=LIVE, apps=rows)


def _steps():
    """200 in all: ten branches of one source, of which neighbours are merged and written."""
    yield "events", "stream", []
    for branch in range(10):
        for depth in range(19):
            parent = f"enrich-{branch}-{depth - 1}" if depth else "events"
            yield f"enrich-{branch}-{depth}", "mapValues", [parent]
    for pair in range(5):
        yield f"merge-{pair}", "merge", [f"enrich-{2 * pair}-18", f"enrich-{2 * pair + 1}-18"]
    yield "rates", "table", []
    yield "join", "join", ["merge-0", "rates"]
    yield "all", "merge", ["join", "merge-1", "merge-2", "merge-3", "merge-4", "enrich-9-12"]
    yield "write", "to", ["all"]


def large_app():
    nodes = [
        views.Node(
            step=Step(name, f"step {number} ({verb} {name})", number, verb, parents),
            rate_in=1200.0,
            rate_out=1200.0,
            share=0.55 if name == SLOW_STEP else 0.001,
            seconds_per_record=0.002 if name == SLOW_STEP else 4e-6,
            is_bottleneck=name == SLOW_STEP,
        )
        for number, (name, verb, parents) in enumerate(_steps(), 1)
    ]
    behind = [None if 20 < at < 26 else 2 + 240 * math.exp(-(((at - 130) / 40) ** 2)) for at in range(150)]
    return views.AppView(
        head=views.Head(now=NOW, app=app_row(4), freshness=LIVE, failed_records=0),
        nodes=nodes,
        links=[
            views.Link(source=parent, target=node.step.id, rate=1200.0)
            for node in nodes
            for parent in node.step.parents
        ],
        history=views.History(
            times=[NOW - 2 * (149 - at) for at in range(150)],
            seconds_behind=behind,
            lag=[seconds and seconds * 3000 for seconds in behind],
            rate=[seconds and 1200.0 for seconds in behind],
            threads=[3.0 if at < 105 else 6.0 for at in range(150)],
        ),
        marks=[
            views.Mark(
                at=NOW - 90,
                kind="scaling",
                level="info",
                title="Scaled up",
                message="From 3 threads to 6, since the lag was over its target.",
            ),
            views.Mark(at=NOW - 240, kind="event", level="info", title="Draining", message="Pod app-4-0."),
            views.Mark(at=NOW - 250, kind="rollout", level="info", title="Rolled out", message="Revision 7."),
        ],
        conditions=[
            views.Condition(type="Ready", level="ok", title="Ready", message="All 3 run.", since=NOW - 80),
            views.Condition(
                type="ScalingLimited",
                level="warning",
                title="Cannot grow further",
                message="It has the 6 threads that maxThreads allows.",
            ),
        ],
    )
