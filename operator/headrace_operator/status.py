"""The status of a StreamApp, as the CRD declares it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from headrace.model.base import Model
from headrace_operator.size import Size

MAX_STATE_LAYOUTS = 32
MAX_ROLLOUTS = 10
MAX_CHANGES = 32

Int64 = Annotated[int, Field(json_schema_extra={"format": "int64"})]
Counts = dict[str, dict[str, list[Int64]]]


class _StatusModel(Model):
    # A status that a newer operator wrote must still be readable after a downgrade.
    model_config = ConfigDict(extra="ignore", strict=False, validate_by_name=True)


class Condition(_StatusModel):
    type: str = Field(max_length=316)
    """Accepted: the spec is valid and applied. Available: every task is running. Ready: both, and every
    instance is ready, on the current revision, with the wanted threads. With autoscale also ScalingActive:
    the load is being measured, and ScalingLimited: the app cannot grow as it needs to. With storage also
    StorageSized: every claim has spec.storage.size. With standbys also StandbysWarm: each task with stores
    has that many warm copies. TasksSettled: no task is parked or on the move. The next four are present only
    while they are true. Reconciling: the phase is Progressing. Stalled: it is Failed. DefaultsPending: the
    app has yet to take a change of the defaults. Resizing: stores are moving to another number of
    partitions."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one CamelCase word."""
    message: str
    """The cause, for people."""
    observed_generation: Int64
    """The metadata.generation that the condition describes."""
    last_transition_time: datetime
    """When status last changed."""


class Summary(_StatusModel):
    instances: str
    """Ready instances out of those wanted, such as 2/2."""
    tasks: str | None = None
    """Running tasks out of all, such as 8/8."""


class Ceiling(_StatusModel):
    instances: int | None = None
    """The most pods. Absent where only the pods' CPU was the limit."""
    threads: int
    """The most threads in each pod."""
    until: datetime
    """When growth may be tried again."""


class Decision(_StatusModel):
    instances: int
    """How many pods the app should have."""
    threads: int
    """How many threads each pod should run."""
    reason: str
    """The kind of decision, as one CamelCase word."""
    message: str
    """The decision, with the numbers behind it."""
    time: datetime
    """When it was made."""
    ceiling: Ceiling | None = None
    """A temporary limit on the size. It is set when scaling up did not help, and was undone."""
    input_position: Int64 | None = None
    """The sum of the inputs' end offsets when the app fell asleep, which tells whether more has come."""

    @property
    def size(self) -> Size:
        return Size(self.instances, self.threads)


class Standbys(_StatusModel):
    wanted: int
    """spec.standbys for each task that has stores."""
    warm: int
    """How many standbys keep up with their changelogs, and could take over at once."""
    lag: Int64 | None = None
    """How many committed records they have yet to read, in all. Absent while any one's is unknown."""
    disk_bytes: Int64 | None = None
    """The size of their files."""


ResizeStage = Literal["Waiting", "Copying", "Following", "Switching", "Finishing"]


class Change(_StatusModel):
    kind: Literal["store", "repartition"]
    """Whether a store or a repartition topic moves."""
    name: str
    """Its name."""
    before: int
    """How many partitions it has."""
    after: int
    """How many it is to have."""


class Resize(_StatusModel):
    stage: ResizeStage
    """Waiting until every thread has the new spec, Copying the rows, Following until their next owners have
    caught up, Switching, and Finishing while the unused topics are deleted."""
    changes: list[Change] = Field([], max_length=MAX_CHANGES)
    """What moves, stores first."""
    percent: int | None = None
    """While Copying: an estimate of how much is done."""
    behind: Int64 | None = None
    """While Following: how many records the next owners have yet to read."""
    blocked: str | None = None
    """Why the resize does not go on. The app runs on its old partitions meanwhile."""


Cause = Literal["Spec", "InstallationDefaults", "NamespaceDefaults"]
RolloutState = Literal["Canary", "Progressing", "Complete", "Reverted", "Paused", "Superseded"]


class Attempt(_StatusModel):
    number: int
    """It rises with each rollout of the app."""
    revision: str
    """The revision that it rolls to."""
    state: RolloutState
    """Canary until one pod has passed its soak, then Progressing, then Complete. Reverted or Paused if it
    failed, and Superseded if another began first."""
    cause: Cause = "Spec"
    """What changed."""
    started_at: datetime
    """When it began."""
    image: str | None = None
    """The image of its pods."""
    message: str | None = None
    """Why it failed."""
    settings: str | None = None
    """A hash of the limits in spec.rollout that it is judged by. If they change, a failed revision is tried
    again."""
    defaults: str | None = None
    """A hash of the defaults that caused it."""
    in_wave: bool | None = None
    """Whether the app was healthy when the new defaults reached it, so that this rollout's result decides
    whether other apps get them."""
    soaking_since: datetime | None = None
    """Since when the canary has run tasks with no fault."""
    baseline: dict[str, float] | None = None
    """The percentage of records that failed under the last good revision, by topic or topic/partition."""
    before_canary: Counts | None = None
    """By container and topic, the records that old pods had taken and failed when the canary began."""
    fails_records: bool | None = None
    """Whether the rollout failed because too many records failed."""
    stores: list[str] | None = None
    """The names of its stores."""
    store_versions: dict[str, int] | None = None
    """The version of each of its stores whose version is above 1."""
    first_runtime: bool | None = None
    """Whether its pods have the runtime of format 1."""
    no_return: str | None = None
    """Why the operator will not go back to this revision."""

    @property
    def is_under_way(self) -> bool:
        return self.state in ("Canary", "Progressing")

    @property
    def has_failed(self) -> bool:
        return self.state in ("Reverted", "Paused")

    def but(self, **changes: Any) -> "Attempt":
        return self.model_copy(update=changes)


def last_good(rollouts: Sequence[Attempt]) -> Attempt | None:
    return next((each for each in reversed(rollouts) if each.state == "Complete"), None)


def is_on_trial(rollouts: Sequence[Attempt]) -> bool:
    """Whether the latest is under way, and there is another revision to compare it with."""
    good = last_good(rollouts)
    return good is not None and rollouts[-1].is_under_way and good.revision != rollouts[-1].revision


class Status(_StatusModel):
    """What the operator last saw of the app."""

    observed_generation: Int64 | None = None
    """The metadata.generation that this status describes, or -1 until the operator has seen the app."""
    phase: Literal["Progressing", "Healthy", "Suspended", "Failed"] | None = None
    """The conditions in one word, for deployment tools."""
    conditions: list[Condition] | None = Field(None, max_length=32)
    """Whether the app is accepted, available and ready, and if not, why."""
    application_id: str | None = None
    """The consumer group's id and the prefix of internal topics."""
    revision: str | None = None
    """The hash of the spec that new pods get. Instance and thread counts are not part of it."""
    rollouts: list[Attempt] | None = Field(None, max_length=MAX_ROLLOUTS)
    """The latest rollouts, oldest first."""
    selector: str | None = None
    """The label selector of the app's pods, for the scale subresource."""
    instances: int | None = None
    """How many pods exist. A pod that is added to stand in for another is not counted."""
    ready_instances: int | None = None
    """How many pods have all their threads running."""
    updated_instances: int | None = None
    """How many pods are on the current revision."""
    surge_pod: str | None = None
    """The pod that is added for the length of a rollout or an eviction."""
    threads: int | None = None
    """How many threads are running or restoring, over all pods."""
    tasks: int | None = None
    """How many tasks the app has. Absent until a pod has seen the topics."""
    running_tasks: int | None = None
    """How many tasks are processing records."""
    parked_tasks: int | None = None
    """How many tasks have failed, and wait to be tried again."""
    moving_slots: int | None = None
    """How many slots have no owner or are on their way to another. A slot is one partition's tasks."""
    resize: Resize | None = None
    """The move of stores to another number of partitions, while one is wanted or under way."""
    standbys: Standbys | None = None
    """The warm copies that spec.standbys asks for."""
    lag: Int64 | None = None
    """How many records wait in input and repartition topics. Absent while any task's lag is unknown."""
    seconds_behind: Int64 | None = None
    """How long the oldest record in the lag has waited, in seconds."""
    rate: float | None = None
    """Records a second that the app took from its input topics, over about 30 s. While nothing else in the
    status changes, it is renewed at most once a minute, and only if it is off by a quarter."""
    autoscale: Decision | None = None
    """The autoscaler's latest decision, or with adviceOnly its advice."""
    state_layouts: list[str] | None = Field(None, max_length=MAX_STATE_LAYOUTS)
    """A hash of each set of stores that has run. Going back to such a set needs no discardStores."""
    summary: Summary | None = None
    """The fractions that kubectl get shows."""

    @property
    def rollout(self) -> Attempt | None:
        return self.rollouts[-1] if self.rollouts else None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def without_gauges(self) -> "Status":
        """Less the figures that differ at every look."""
        standbys = self.standbys and self.standbys.model_copy(update={"lag": None, "disk_bytes": None})
        resize = self.resize and self.resize.model_copy(update={"behind": None})
        gauges = {"lag": None, "seconds_behind": None, "standbys": standbys, "resize": resize}
        return self.model_copy(update=gauges | {"rate": None})

    def condition(self, condition_type: str) -> Condition | None:
        return next((each for each in self.conditions or () if each.type == condition_type), None)
