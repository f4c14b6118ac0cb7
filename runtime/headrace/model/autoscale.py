"""The bounds and goals within which the operator sizes an app."""

from typing import Self

from pydantic import Field, model_validator

from headrace.model.base import Duration, Model
from headrace.model.durations import check_duration_between
from headrace.model.workload import MAX_INSTANCES, MAX_THREADS

SHORTEST_TIME, LONGEST_TIME = "1s", "12h"
TIME_FIELDS = ("targetLag", "catchUpTime", "scaleDownDelay", "sleepAfter", "wakeInterval")


class InstanceBounds(Model):
    min: int = Field(1, ge=0, le=MAX_INSTANCES)
    """The fewest pods. With 0, an idle app sleeps."""
    max: int = Field(8, ge=1, le=MAX_INSTANCES)
    """The most pods."""


class ThreadBounds(Model):
    min: int = Field(1, ge=1, le=MAX_THREADS)
    """The fewest threads in each pod."""
    max: int = Field(4, ge=1, le=MAX_THREADS)
    """The most threads in each pod."""


class Autoscale(Model):
    instances: InstanceBounds = InstanceBounds()
    """How many pods the app may have."""
    threads: ThreadBounds = ThreadBounds()
    """How many threads each pod may run. Threads are added before pods are."""
    target_lag: Duration = "30s"
    """How long a record may wait to be processed."""
    target_utilization: int = Field(75, ge=10, le=90)
    """The percentage of their time that threads should be busy after a change of size."""
    catch_up_time: Duration | None = None
    """How soon a backlog should be gone. The default is four times targetLag."""
    scale_down_delay: Duration = "10m"
    """How long a smaller size must have been enough before the app shrinks to it."""
    sleep_after: Duration = "10m"
    """With instances.min 0, how long the app must have had no input before its last pod stops."""
    wake_interval: Duration = "5m"
    """How long a sleeping app waits before it starts a pod to look for new input."""
    advice_only: bool = False
    """Leaves the size to parallelism, and only says in the status and in Events what it should be."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, bounds in (("instances", self.instances), ("threads", self.threads)):
            if bounds.min > bounds.max:
                raise ValueError(f"{name}.min is {bounds.min}, which is above its max of {bounds.max}")
        fields = self.model_dump(by_alias=True, exclude_none=True)
        for name in TIME_FIELDS:
            if name in fields:
                check_duration_between(name, fields[name], SHORTEST_TIME, LONGEST_TIME)
        return self
