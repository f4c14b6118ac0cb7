"""What an instance says of itself at /status. The operator knows nothing else about Kafka."""

from typing import Literal

import msgspec

HALT = -1
"""As a count of threads: run none, and stop them now, without waiting for others to be warm."""
PARTITIONS = "<N>"
"""Stands for a number of partitions that the operator chooses."""


class Problem(msgspec.Struct, frozen=True):
    reason: str
    """A CamelCase word for a condition, such as MissingTopics."""
    message: str


class InputReport(msgspec.Struct, rename="camel"):
    """One partition that a task reads. It is left out while its end is unknown."""

    topic: str
    offset: int
    """Of the next record to process. Transaction markers take offsets too."""
    end: int
    seconds_behind: float
    """How long the record at `offset` has waited."""
    internal: bool = False
    """Whether it is a repartition topic, which the app itself fills."""


class TaskReport(msgspec.Struct, rename="camel"):
    id: str
    """<sub-topology>_<partition>"""
    state: Literal["restoring", "running"]
    lag: int | None = None
    """Input records not yet processed, or None while that is unknown."""
    restore_remaining: int = 0
    inputs: list[InputReport] = []
    records: int = 0
    """Processed since this thread opened the task."""
    busy_seconds: float = 0
    """Spent on those records, commits apart."""
    changelog_records: int = 0
    """At most this many would have to be read to restore the task elsewhere."""
    waiting: bool = False
    """Whether a window or a timer may emit with no further input."""
    has_stores: bool = False
    outside_seconds: float = 0
    """As the thread's, for the step of this task that has the most."""


class CopyReport(msgspec.Struct, rename="camel"):
    """The stores of a task that another thread runs, kept up to date here."""

    id: str
    role: Literal["standby", "incoming"]
    """An incoming task moves here as soon as its copy is warm."""
    warm: bool
    """Whether it keeps up, so that the task could go on here at once."""
    lag: int | None = None
    """Committed records that it has yet to read, or None while that is unknown."""
    disk_bytes: int = 0


class ParkedReport(msgspec.Struct, rename="camel"):
    """A task that has failed, and waits to be tried again."""

    id: str
    failures: int
    """In a row."""
    problem: Problem
    lag: int | None = None
    """From its last commit, or None while that is unknown."""
    inputs: list[InputReport] = []


class OutsideReport(msgspec.Struct, rename="camel"):
    """A thread's totals for one step that makes calls or writes to a sink."""

    records: int = 0
    retries: int = 0
    seconds: float = 0
    """The time of its calls, divided by how many it may have in flight. At its limit, it is all the time."""


class PartitionChange(msgspec.Struct, frozen=True):
    kind: Literal["store", "repartition"]
    name: str
    before: int
    after: int

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class ResizeReport(msgspec.Struct, rename="camel"):
    """How far stores and repartition topics have got on their way to another number of partitions."""

    stage: Literal["waiting", "copying", "following", "switching", "finishing"]
    """It waits until every thread's spec asks for the same. It finishes by deleting the unused topics."""
    changes: list[PartitionChange] = []
    copied_rows: int = 0
    """Of this thread's own tasks, as is the estimate of the total."""
    total_rows: int = 0
    behind: int = 0
    """Records that this thread's copies of the new partitions have yet to read."""
    blocked: str | None = None
    """Why it does not go on. The app runs as before meanwhile."""


class ThreadReport(msgspec.Struct, rename="camel"):
    number: int
    state: Literal["starting", "waiting", "joining", "restoring", "running", "stopping", "failed"]
    tasks: list[TaskReport] = []
    total_tasks: int | None = None
    """How many tasks the whole app has, once its topics are known."""
    problem: Problem | None = None
    uptime_seconds: float = 0
    """When this report was made. It, and the totals below, start again with the thread."""
    busy_seconds: float = 0
    """Spent processing and committing."""
    cpu_seconds: float = 0
    restored_records: int = 0
    restore_seconds: float = 0
    copies: list[CopyReport] = []
    parked: list[ParkedReport] = []
    """They are not among `tasks`."""
    moving_slots: int = 0
    """In the whole app, how many slots have no owner or are on their way to another."""
    awaits_older_threads: bool = False
    """Whether threads of a runtime that cannot hand over still run the app. It starts once all have left."""
    commits: int = 0
    commit_wait_seconds: float = 0
    """Of `busy_seconds`, what was spent waiting for the brokers to commit."""
    cpu_wait_seconds: float = 0
    """Of the rest, what was spent waiting for a CPU."""
    ends_age_seconds: float = 0
    """How long before this report the ends of the inputs were asked for."""
    total_inputs: int | None = None
    """How many partitions the whole app's tasks read."""
    stores: list[str] | None = None
    """The names of the topology's stores, once the thread may write to them."""
    store_versions: dict[str, int] | None = None
    """The versions of those whose version is above 1."""
    outside: dict[str, OutsideReport] = {}
    """By step."""
    resize: ResizeReport | None = None
    widenings: dict[str, str] = {}
    """By the input of any of its tasks, the edit that spreads that work over PARTITIONS partitions."""


class Outcome(msgspec.Struct, frozen=True, array_like=True):
    records: int = 0
    failed: int = 0
    """Those that were skipped or dead-lettered."""


class InstanceReport(msgspec.Struct, rename="camel"):
    name: str
    ready: bool
    """Every wanted thread is in the group and running, with no problem."""
    wanted_threads: int
    threads: list[ThreadReport]
    """Includes retired threads until they have left the group."""
    version: int = 1
    """From 2 on, a thread that is retired works on until its tasks are warm elsewhere."""
    restarts: int = 0
    """How many of its threads have been replaced after they failed or hung."""
    outcomes: dict[str, Outcome] | None = None
    """Since the instance started, by the task's first input as <topic>/<partition>. Version 1 has none."""
    pins: str | None = None
    """The versions that it found for spec.requirements, while it waits to be told those of its revision."""
