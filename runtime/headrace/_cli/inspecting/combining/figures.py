"""The figures of a whole app. None is unknown, rates are per second, and shares are from 0 to 1."""

from typing import Literal

import msgspec

from headrace.model.inspection import Activity, Clock, Failure, LargeRow, Step, StepTotals

WaitCause = Literal["empty", "quiet", "backlog", "idle", "moving", "unheard", "unknown"]
"""A partition has had no record, gets none now, has lag, follows the wall clock, or gets records.

Or a task that writes it shows no clock.
"""


class KeyFigures(msgspec.Struct, rename="camel"):
    key: str
    share: float | None
    """Of the step's recent records. An estimate, like the rate. Unknown while some task is not seen."""
    rate: float
    partition: int | None


class Wait(msgspec.Struct, rename="camel"):
    """Where event time stands at a step, and what holds it there."""

    clock: Clock
    """The earliest of the tasks that have something due, or of all if none has."""
    holder: Clock
    """Its `topic` and `partition` are the input that holds that clock back."""
    cause: WaitCause
    behind_seconds: float | None
    """How far the clock trails the wall clock."""
    sentence: str
    """Answers "why has my window not closed?", with the way forward."""
    clocks: list[Clock]
    """Of every task, by partition."""


class StepFigures(msgspec.Struct, rename="camel"):
    step: Step
    totals: StepTotals
    """Since each instance started."""
    in_rate: float | None
    out_rate: float | None
    error_rate: float | None
    share: float | None
    """Of all threads' time."""
    outside_share: float | None
    """How much of their concurrency its calls or writes use."""
    micros_per_record: float | None
    hot_keys: list[KeyFigures]
    large_rows: list[LargeRow]
    wait: Wait | None


class EdgeFigures(msgspec.Struct):
    source: str
    target: str
    rate: float | None


class Verdict(msgspec.Struct):
    bottleneck: str | None
    """A step's id. None if the threads have time to spare, or spend it outside the steps."""
    slowest: str | None
    """The step that takes the most time, whether or not that limits the app."""
    sentence: str


class Overview(msgspec.Struct, rename="camel"):
    steps: list[StepFigures]
    """Parents first. Empty if no instance shows any."""
    edges: list[EdgeFigures]
    activities: dict[Activity, float]
    """Shares of all threads' time. With those of the steps, they add up to 1."""
    verdict: Verdict | None
    """None until there are two readings, and while a thread that may be stuck leaves it open."""
    failures: list[Failure]
    """The latest first."""
    gaps: list[str]
    """Sentences on what the figures leave out. If there is any, they are only part of the whole."""
    has_queries: bool
    has_token: bool
