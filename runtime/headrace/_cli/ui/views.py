"""The JSON that the page draws, with camelCase names.

None always means unknown, and never zero. Rates are records a second, shares run from 0 to 1, event times are
epoch milliseconds, and other times are Unix seconds. Every string is plain text.
"""

from typing import Literal

import msgspec

from headrace.model.inspection import Failure, LargeRow, Step, Trace

Health = Literal["failed", "unreachable", "degraded", "progressing", "healthy", "resting"]
"""Sickest first. A degraded app is behind, or has a fault that may pass. A resting one wants no pods."""
Level = Literal["ok", "info", "warning", "error"]
Series = list[float | None]


class View(msgspec.Struct, rename="camel"):
    pass


class Refusal(View):
    """The body of every answer whose status is not 200."""

    reason: str
    message: str


class Freshness(View):
    state: Literal["loading", "live", "partial", "stale", "unreachable"]
    """Partial: some instances did not answer. Stale: the figures are those of `read_at`. Unreachable: there
    are none."""
    read_at: float | None = None
    why: str | None = None


class Notice(View):
    level: Level
    text: str


class AppRow(View, kw_only=True):
    id: str
    """What `app=` takes: `namespace/name` in a cluster, and else the application id."""
    name: str
    namespace: str | None = None
    health: Health
    reason: str
    """One CamelCase word."""
    message: str
    lag: int | None = None
    seconds_behind: float | None = None
    target_seconds: float | None = None
    """spec.autoscale.targetLag."""
    rate: float | None = None
    """Of the user's input topics."""
    instances: int | None = None
    ready_instances: int | None = None
    threads: int | None = None
    tasks: int | None = None
    running_tasks: int | None = None
    trend: Literal["rising", "falling", "steady"] | None = None
    """Of the lag."""
    lags: Series = []
    """The latest few, oldest first, as are the rates."""
    rates: Series = []


class Fleet(View):
    """/api/fleet"""

    mode: Literal["cluster", "urls", "files"]
    title: str
    now: float
    freshness: Freshness
    notices: list[Notice] = []
    apps: list[AppRow] = []
    """Sickest first."""


class Head(View):
    """What every view of one app starts with."""

    now: float
    app: AppRow
    freshness: Freshness
    """Of what its instances say."""
    notices: list[Notice] = []
    locked: str | None = None
    """Why code, keys, records, stores and tracebacks are not shown. None if they are."""
    failed_records: int | None = None
    is_file_run: bool = False
    """Then shares are of the whole run, and counts of records take the place of rates, lag and history."""


class Condition(View):
    type: str
    level: Level
    title: str
    """Such as `Not ready`."""
    message: str
    since: float | None = None


class Mark(View):
    at: float
    kind: Literal["scaling", "rollout", "warning", "event"]
    """The first two belong on the chart of the lag. All belong in the list beside it."""
    level: Level
    title: str
    message: str


class History(View):
    """Since the console started. The lists are of one length."""

    times: list[float] = []
    lag: Series = []
    seconds_behind: Series = []
    rate: Series = []
    threads: Series = []


class Node(View):
    step: Step
    """Its code is left out, except in a StepView."""
    rate_in: float | None = None
    rate_out: float | None = None
    share: float | None = None
    """Of all the threads' time."""
    seconds_per_record: float | None = None
    error_rate: float | None = None
    records_in: int = 0
    """Since the instances started, as are the next five."""
    records_out: int = 0
    errors: int = 0
    dropped: int = 0
    late: int = 0
    duplicates: int = 0
    is_bottleneck: bool = False
    is_slowest: bool = False
    """Whether it takes the most time, which need not limit the app."""
    hot_share: float | None = None
    """The share of its hottest key, only where that is high enough to point out."""
    is_held_back: bool = False
    """Whether one partition keeps its clock well behind the others."""


class Link(View):
    source: str
    target: str
    rate: float | None = None
    records: int = 0
    """Since the instances started."""


class TimeShare(View):
    name: str
    share: float


class Finding(View):
    """Something that deserves a look, in a sentence."""

    kind: Literal["bottleneck", "hotKey", "clock", "failures"]
    level: Level
    step: str | None
    text: str


class AppView(View, kw_only=True):
    """/api/app?app="""

    head: Head
    nodes: list[Node] = []
    """Parents first."""
    links: list[Link] = []
    findings: list[Finding] = []
    activities: list[TimeShare] = []
    """The threads' time outside any step."""
    history: History
    marks: list[Mark] = []
    """Newest first."""
    conditions: list[Condition] = []


class StepHistory(View):
    times: list[float] = []
    rate_in: Series = []
    rate_out: Series = []
    share: Series = []
    error_rate: Series = []


class PartitionClock(View):
    partition: int
    instance: str
    time: int | None
    topic: str | None = None
    is_idle: bool = False
    due: int | None = None
    is_slowest: bool = False


class StepClock(View):
    time: int | None
    """The earliest of its partitions'."""
    text: str
    """Where it stands, and what holds it back."""
    partitions: list[PartitionClock] = []


class KeyRow(View):
    key: str
    """JSON text, so it goes to /api/tail and /api/store with keyType=json, unless it ends with "…"."""
    share: float | None
    rate: float | None = None
    partition: int | None = None


class StepView(View, kw_only=True):
    """/api/step?app=&step="""

    head: Head
    node: Node | None
    """None while no instance has told its steps."""
    children: list[str] = []
    findings: list[Finding] = []
    history: StepHistory
    clock: StepClock | None = None
    hot_keys: list[KeyRow] = []
    large_rows: list[LargeRow] = []
    failures: list[Failure] = []


class PlacedTask(View):
    id: str
    role: Literal["running", "restoring", "standby", "incoming", "parked"]
    lag: int | None = None
    """For a standby or an incoming copy, of the changelog. While restoring, what is left to restore."""
    seconds_behind: float | None = None
    rate: float | None = None
    load: float | None = None
    """Its share of one thread's time."""
    is_warm: bool | None = None
    note: str | None = None


class PlacedThread(View):
    number: int
    state: str
    load: float | None = None
    problem: str | None = None
    tasks: list[PlacedTask] = []


class PlacedInstance(View):
    name: str
    ready: bool = False
    silence: str | None = None
    """Why it did not answer."""
    node: str | None = None
    revision: str | None = None
    restarts: int | None = None
    """Of its threads and its container."""
    load: float | None = None
    lag: int | None = None
    threads: list[PlacedThread] = []


class Move(View):
    task: str
    source: str | None
    """The instance that runs it now, if any does."""
    target: str
    text: str


class PlacementView(View):
    """/api/placement?app="""

    head: Head
    instances: list[PlacedInstance] = []
    moves: list[Move] = []
    notices: list[Notice] = []


class FailuresView(View):
    """/api/failures?app="""

    head: Head
    policy: str | None = None
    """What becomes of a record that fails, in a sentence."""
    dead_letter_topic: str | None = None
    command: str | None = None
    """That lists the dead letters."""
    failures: list[Failure] = []
    """The latest first."""
    problems: list[Notice] = []
    """Of threads and parked tasks, now."""


class TailView(View):
    """/api/tail?app=&listener=[&step=][&key=][&keyType=][&rate=], polled twice a second."""

    traces: list[Trace] = []
    """New since the listener last asked, oldest first."""
    missed: int = 0
    silent: list[str] = []


class StoreRow(View):
    key: str
    """JSON text, as is the value, so that the browser rounds no large number."""
    value: str
    timestamp: int | None = None
    partition: int | None = None


class StorePage(View):
    """/api/store?app=&store=, with key, prefix, from, to, keyType, since, until, limit and after."""

    rows: list[StoreRow] = []
    next: str | None = None
    """For `after`. A page may be empty and still have one."""


class HotLine(View):
    function: str
    place: str
    """file:line"""
    text: str | None
    is_users: bool
    share: float
    """Of the step's time."""


class ProfileView(View):
    """/api/profile?app=&step=, which takes two seconds. Ask when the user does."""

    seconds: float
    """That threads spent in the step meanwhile."""
    lines: list[HotLine] = []
    silent: list[str] = []
