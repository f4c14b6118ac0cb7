"""The few fields of Kubernetes' objects that the console reads. The decoder skips all others."""

from datetime import datetime
from typing import Generic, TypeVar

import msgspec

_Item = TypeVar("_Item")


class _Fields(msgspec.Struct, rename="camel", frozen=True):
    pass


class Listing(msgspec.Struct, Generic[_Item]):
    items: list[_Item]


class Metadata(_Fields, frozen=True):
    name: str
    namespace: str
    uid: str = ""
    generation: int = 0


class Autoscale(_Fields, frozen=True):
    target_lag: str = "30s"
    advice_only: bool = False


class Token(_Fields, frozen=True):
    secret: str | None = None
    key: str = "token"


class Queries(_Fields, frozen=True):
    token: Token = Token()


class Spec(_Fields, frozen=True):
    autoscale: Autoscale | None = None
    queries: Queries | None = None


class Condition(_Fields, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Decision(_Fields, frozen=True):
    reason: str
    message: str
    time: datetime


class Rollout(_Fields, frozen=True):
    number: int
    revision: str
    state: str
    started_at: datetime
    cause: str = "Spec"
    message: str | None = None


class Status(_Fields, frozen=True):
    observed_generation: int = -1
    phase: str | None = None
    conditions: tuple[Condition, ...] = ()
    rollouts: tuple[Rollout, ...] = ()
    autoscale: Decision | None = None
    instances: int | None = None
    ready_instances: int | None = None
    threads: int | None = None
    tasks: int | None = None
    running_tasks: int | None = None
    lag: int | None = None
    seconds_behind: int | None = None
    rate: float | None = None


class App(_Fields, frozen=True):
    metadata: Metadata
    spec: Spec = Spec()
    status: Status = Status()

    @property
    def id(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"


class Event(_Fields, frozen=True):
    reason: str = ""
    message: str = ""
    type: str = "Normal"
    last_timestamp: datetime | None = None


class Secret(_Fields, frozen=True):
    data: dict[str, bytes] = {}
