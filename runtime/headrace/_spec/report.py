"""What an instance says of itself at /status. The operator knows nothing else about Kafka."""

from typing import Literal

import msgspec


class Problem(msgspec.Struct, frozen=True):
    reason: str
    """A CamelCase word for a condition, such as MissingTopics."""
    message: str


class TaskReport(msgspec.Struct, rename="camel"):
    id: str
    """<sub-topology>_<partition>"""
    state: Literal["restoring", "running"]
    lag: int | None = None
    """Input records not yet processed, or None while that is unknown."""
    restore_remaining: int = 0


class ThreadReport(msgspec.Struct, rename="camel"):
    number: int
    state: Literal["starting", "waiting", "joining", "restoring", "running", "stopping", "failed"]
    tasks: list[TaskReport] = []
    total_tasks: int | None = None
    """How many tasks the whole app has, once its topics are known."""
    problem: Problem | None = None


class InstanceReport(msgspec.Struct, rename="camel"):
    name: str
    ready: bool
    """Every wanted thread is in the group and running, with no problem."""
    wanted_threads: int
    threads: list[ThreadReport]
    """Includes retired threads until they have left the group."""
