"""The writes that a plan can ask for."""

from dataclasses import dataclass

from headrace_operator.kinds import Json, Kind


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Apply:
    """A server-side apply of a whole child."""

    kind: Kind
    body: Json
    event: Event | None = None


@dataclass(frozen=True)
class Patch:
    """A merge patch of an object's metadata."""

    kind: Kind
    name: str
    metadata: Json
    event: Event | None = None


@dataclass(frozen=True)
class Delete:
    kind: Kind
    name: str
    uid: str
    """Keeps a replacement of the same name from being deleted in its place."""
    event: Event | None = None


Action = Apply | Patch | Delete
