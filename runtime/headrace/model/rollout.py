"""How a new revision is tried before it reaches every pod."""

from typing import Literal, Self

from pydantic import Field, model_validator

from headrace.model.base import Duration, Model
from headrace.model.durations import check_duration_between, parse_duration

LONGEST_TIME = "12h"
_TIME_TO_START_S = 600


class Rollout(Model):
    soak: Duration = "1m"
    """How long the first pod of a revision must run its tasks before the others follow, up to 12h."""
    progress_deadline: Duration | None = None
    """How long a rollout may go without progress, its soak included, up to 12h. A restore that advances is
    progress. The default is soak and 10m more."""
    max_error_percent: float = Field(1, ge=0, le=100)
    """By how many percentage points the share of records that fail may exceed the old revision's."""
    on_failure: Literal["revert", "pause"] = "revert"
    """Whether the pods of a revision that fails are returned to the last good one, or kept to look at."""

    @property
    def soak_s(self) -> float:
        return parse_duration(self.soak) / 1000

    @property
    def deadline_s(self) -> float:
        given = self.progress_deadline
        return parse_duration(given) / 1000 if given else self.soak_s + _TIME_TO_START_S

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_duration_between("soak", self.soak, "0s", LONGEST_TIME)
        if self.progress_deadline:
            check_duration_between("progressDeadline", self.progress_deadline, "1s", LONGEST_TIME)
        if "soak" in self.model_fields_set:
            self.check_deadline()
        return self

    def check_deadline(self) -> None:
        """Without a soak of its own, it can be judged only once defaults are in. Raises ValueError."""
        if self.deadline_s <= self.soak_s:
            raise ValueError(
                f"progressDeadline is {self.progress_deadline}, and must exceed the soak of {self.soak}"
            )
