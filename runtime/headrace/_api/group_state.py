"""What the function of mapGroupsWithState and flatMapGroupsWithState is handed."""

from typing import Any, Protocol

from headrace._api.windows import Duration


class GroupState(Protocol):
    """One key's state. Each call of the function clears the key's timeout, so set it again to keep it."""

    @property
    def exists(self) -> bool: ...

    @property
    def has_timed_out(self) -> bool:
        """Whether this call is for a timeout, and so has no values."""

    @property
    def timestamp(self) -> int:
        """The record's timestamp, which the results get too."""

    @property
    def watermark(self) -> int | None:
        """None if the stream has no watermark, or has not yet got one."""

    @property
    def processing_time(self) -> int: ...

    def get(self, default: Any = None) -> Any:
        """A copy of the state: a change counts only once it is passed to update."""

    def update(self, value: Any) -> None: ...

    def remove(self) -> None: ...

    def set_timeout_duration(self, duration: Duration | int) -> None:
        """Time out this long from now by the clock, or with eventTime from the record's timestamp.
        A number is milliseconds."""

    def set_timeout_timestamp(self, timestamp: Any) -> None:
        """Time out once the watermark passes this. Needs eventTime."""
