"""The errors that Headrace reports to its users."""

from collections.abc import Callable
from typing import NamedTuple

FieldPath = tuple[str | int, ...]


class Fault(NamedTuple):
    """One thing that is wrong with a StreamApp."""

    message: str
    path: FieldPath = ()
    """The field at fault, if the message does not start with a step."""
    culprit: str | None = None
    """The value at fault, somewhere in that field or step."""


class HeadraceError(Exception):
    """A fault whose message is written for the user, and needs no traceback."""

    @property
    def reason(self) -> str:
        """The CamelCase word that a StreamApp's condition gives for this fault."""
        return type(self).__name__.removesuffix("Error")


class InvalidSpecError(HeadraceError):
    """A manifest that cannot be read, or whose fields are wrong."""

    @property
    def faults(self) -> list[Fault]:
        return [each if isinstance(each, Fault) else Fault(str(each)) for each in self.args]

    def __str__(self) -> str:
        return "; ".join(fault.message for fault in self.faults)


class InvalidTopologyError(InvalidSpecError):
    """Steps that do not make a topology that can run."""


class BadValueError(ValueError):
    """A ValueError that knows the text at fault, by which its line in the manifest is found."""

    def __init__(self, message: str, culprit: str) -> None:
        super().__init__(message)
        self.culprit = culprit


class InvalidInputError(HeadraceError):
    """An input file that cannot be read."""


class CredentialMissingError(HeadraceError):
    """A Secret, file or environment variable that the manifest names cannot be read."""


class MissingTopicsError(HeadraceError):
    """Topics that the app reads or writes do not exist yet."""


class TopicMismatchError(HeadraceError):
    """A topic exists, but not in the shape that the topology needs."""


class IncompatibleChangeError(HeadraceError):
    """The topology has changed in a way that would misread or strand stored state."""


class RecordFailedError(HeadraceError):
    """A record could not be decoded, processed or written."""

    step: str | None = None
    """The label of the step that failed, where onError has had its say."""


class ServiceUnavailable(BaseException):
    """Raise it when something that your code needs is away. The record is tried again, and never skipped.

    It is not an Exception, so that neither user code nor onError takes it for a bad record.
    """

    def __init__(self, message: str, reason: str = "ServiceUnavailable") -> None:
        super().__init__(message)
        self.reason = reason
        self.retry: Callable[[], object] = lambda: None


class SerdeUnavailable(ServiceUnavailable):
    """The same, for a serde."""

    def __init__(self, message: str, reason: str = "SerdeUnavailable") -> None:
        super().__init__(message, reason)


class StateUnreadableError(HeadraceError):
    """Stored state is in a format that this release does not know."""

    @classmethod
    def in_topic(cls, topic: str) -> "StateUnreadableError":
        return cls(
            f"the topic {topic} holds a record that this release of Headrace cannot read: "
            "if a newer one has run the app, go back to that"
        )


class StateVersionError(StateUnreadableError):
    """A store has values of a version that the topology can neither read nor upgrade."""


class UpgradeFailedError(StateUnreadableError):
    """A store's upgrade failed on a value. No record is at fault, so it does not follow onError."""
