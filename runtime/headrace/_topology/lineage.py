"""The topologies that an app has run, in order, and what they allow the next one to be.

An entry is a stored format: see docs/formats.md.
"""

from collections.abc import Collection, Iterable

import msgspec

from headrace._errors import StateUnreadableError
from headrace._topology.compatibility import Signature, misreadings, strandings

_VERSION = 1


class Home(msgspec.Struct, frozen=True, rename="camel"):
    """The topic that holds what a signature describes."""

    topic: str
    topic_id: str
    partitions: int


class Entry(msgspec.Struct, frozen=True):
    version: int
    signatures: list[Signature]
    homes: list[Home | None]
    """One for each signature. None for a global table, and in an entry whose topics are yet to be made."""
    discarded: list[str]

    def is_like(self, other: "Entry") -> bool:
        return (self.signatures, self.homes) == (other.signatures, other.homes)

    @classmethod
    def of(cls, signatures: list[Signature], homes: list[Home | None], discarded: Iterable[str]) -> "Entry":
        return cls(_VERSION, signatures, homes, sorted(discarded))

    @classmethod
    def decode(cls, data: bytes, topic: str) -> "Entry":
        try:
            entry = msgspec.json.decode(data, type=cls)
            if entry.version == _VERSION and len(entry.homes) == len(entry.signatures):
                return entry
        except msgspec.DecodeError:
            pass
        raise StateUnreadableError(
            f"the topic {topic} holds a record that this release of Headrace cannot read: "
            "if a newer one has run the app, go back to that"
        )


class Lineage:
    """Replays entries, leaving out those that it would have refused, so that all readers agree on a race.

    State whose topic has been deleted, and so is not among `topic_ids`, binds nobody.
    """

    def __init__(self, entries: Iterable[Entry], topic_ids: Collection[str]) -> None:
        self._topic_ids = topic_ids
        self._accepted: list[Entry] = []
        self._stored: dict[tuple[str, str], Signature] = {}
        for entry in entries:
            if not self.refusals(entry):
                self._accept(entry)

    def refusals(self, entry: Entry) -> list[str]:
        found = list(misreadings(self._stored, self._living(entry)))
        # A revert may drop what a later topology added, and so may an old pod that restarts mid-rollout.
        if all(earlier.signatures != entry.signatures for earlier in self._accepted):
            found += self.left_behind(entry)
        return found

    def left_behind(self, entry: Entry) -> list[str]:
        latest = self._living(self._accepted[-1]) if self._accepted else []
        return list(strandings(latest, entry.signatures, entry.discarded))

    def holds(self, entry: Entry) -> bool:
        return any(map(entry.is_like, self._accepted))

    def ends_with(self, entry: Entry) -> bool:
        return any(map(entry.is_like, self._accepted[-1:]))

    def _accept(self, entry: Entry) -> None:
        self._accepted.append(entry)
        for signature in self._living(entry):
            # Rows keep a removed field until they are next written, so its trait is remembered.
            traits = self._stored.get(signature.key, signature).traits | signature.traits
            self._stored[signature.key] = msgspec.structs.replace(signature, traits=traits)

    def _living(self, entry: Entry) -> list[Signature]:
        living = []
        for signature, home in zip(entry.signatures, entry.homes, strict=True):
            if home is None:
                living.append(signature)
            elif home.topic_id in self._topic_ids:
                traits = signature.traits | {"partitions": home.partitions}
                living.append(msgspec.structs.replace(signature, traits=traits))
        return living
