"""The errors that Headrace reports to its users."""


class HeadraceError(Exception):
    """A fault whose message is written for the user, and needs no traceback."""

    @property
    def reason(self) -> str:
        """The CamelCase word that a StreamApp's condition gives for this fault."""
        return type(self).__name__.removesuffix("Error")


class InvalidSpecError(HeadraceError):
    """A manifest that cannot be read, or whose fields are wrong."""


class InvalidTopologyError(InvalidSpecError):
    """Steps that do not make a topology that can run."""


class InvalidInputError(HeadraceError):
    """An input file that cannot be read."""


class MissingTopicsError(HeadraceError):
    """Topics that the app reads or writes do not exist yet."""


class TopicMismatchError(HeadraceError):
    """A topic exists, but not in the shape that the topology needs."""


class IncompatibleChangeError(HeadraceError):
    """The topology has changed in a way that would misread or strand stored state."""


class RecordFailedError(HeadraceError):
    """A record could not be decoded, processed or written."""


class StateUnreadableError(HeadraceError):
    """Stored state is in a format that this release does not know."""
