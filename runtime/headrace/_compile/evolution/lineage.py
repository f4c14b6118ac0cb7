"""The topologies that an app has run, in order, and what they allow the next one to be.

An entry is a stored format: see docs/formats.md.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import reduce

import msgspec

from headrace._compile.evolution.resizes import Home, Resizes, Step
from headrace._compile.evolution.signing import added_signatures
from headrace._compile.plan.kept_steps import KeptStep
from headrace._compile.plan.placement import Placement, copied_tables
from headrace._compile.plan.plan import Plan
from headrace._errors import StateUnreadableError
from headrace.model.signatures import Signature, comparable, misreadings, strandings

# Version 1 stops at this number. It knows neither automatic nodes nor the control topic.
_VERSION = 2


class Keys(msgspec.Struct, frozen=True, rename="camel"):
    """Where the keys of a topology that ran were kept."""

    moved: list[str] = []
    old_stores: list[str] = []
    added: list[Signature] = []
    partitioners: dict[str, str] = {}
    widths: list[tuple[str, int]] = []

    @classmethod
    def of(cls, plan: Plan) -> "Keys":
        placement = plan.placement
        partitioners = {store: name for store, name in placement.partitioners.items() if store in plan.stores}
        return cls(
            sorted(placement.moved),
            sorted(placement.old_stores),
            added_signatures(plan),
            partitioners,
            sorted(placement.widths),
        )


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    version: int
    signatures: list[Signature]
    homes: list[Home | None]
    """One for each signature. None for a global table, and in an entry whose topics are yet to be made."""
    discarded: list[str]
    keys: Keys | None = None
    """None in an entry from before keys had one identity."""
    outline: str = ""
    steps: list[KeptStep] = []
    """Where its `repartition` steps are, in any topology with that outline."""

    @property
    def all_signatures(self) -> list[Signature]:
        return [*self.signatures, *(self.keys.added if self.keys else ())]

    def is_like(self, other: "Entry") -> bool:
        return msgspec.structs.replace(self, discarded=other.discarded) == other

    def with_steps_of(self, plan: Plan) -> "Entry":
        steps = plan.outline.steps(plan.written.graph)
        return msgspec.structs.replace(self, outline=plan.outline.digest, steps=steps) if steps else self

    @classmethod
    def of(
        cls,
        signatures: list[Signature],
        homes: list[Home | None],
        discarded: Iterable[str],
        keys: Keys | None = None,
    ) -> "Entry":
        return cls(_VERSION if keys else 1, signatures, homes, sorted(discarded), keys)

    @classmethod
    def decode(cls, data: bytes, topic: str) -> "Entry":
        try:
            entry = msgspec.json.decode(data, type=cls)
            if entry.version in (1, _VERSION if entry.keys else 1) and len(entry.homes) == len(
                entry.signatures
            ):
                return entry
        except msgspec.DecodeError:
            pass
        raise StateUnreadableError.in_topic(topic)


def decode_record(data: bytes, topic: str) -> Entry | Step:
    try:
        return msgspec.json.decode(data, type=Step)
    except msgspec.DecodeError:
        return Entry.decode(data, topic)


def add_up(records: Collection[Entry | Step]) -> tuple[list[Entry], Resizes]:
    """Each entry then names the topics that hold its state now, wherever that was when it ran."""
    resizes = reduce(Resizes.after, (each for each in records if isinstance(each, Step)), Resizes())

    def rehomed(signature: Signature, home: Home | None) -> Home | None:
        now = resizes.homes.get(signature.key)
        return now if home and now and home.topic != now.topic else home

    entries = (each for each in records if isinstance(each, Entry))
    return [
        msgspec.structs.replace(entry, homes=[*map(rehomed, entry.signatures, entry.homes)])
        for entry in entries
    ], resizes


def _store_names(signatures: Iterable[Signature]) -> set[str]:
    return {each.name for each in signatures if each.kind == "store"}


def moved_topics(entries: Iterable[Entry]) -> frozenset[str]:
    """A refused entry counts too: what it found out about a topic is true of it."""
    return frozenset(topic for entry in entries if entry.keys for topic in entry.keys.moved)


_Past = list[tuple[Entry, set[str]]]
"""The accepted entries in order, each with those of its stores whose rows are still there."""


def _old_stores(past: _Past, otherwise: Iterable[str]) -> frozenset[str]:
    """The first entry that has a store says which rule its keys follow."""
    is_old: dict[str, bool] = {}
    for entry, stores in past:
        for name in stores:
            is_old.setdefault(name, entry.keys is None or name in entry.keys.old_stores)
    return frozenset(name for name in {*otherwise, *is_old} if is_old.get(name, True))


def _chosen_partitioners(past: _Past) -> dict[str, str]:
    partitioners: dict[str, str] = {}
    for entry, stores in past:
        chosen = {s: name for s, name in (entry.keys or Keys()).partitioners.items() if s in stores}
        # One that lost a race chooses nothing, or stores that must agree could end up apart.
        if all(partitioners.get(store, name) == name for store, name in chosen.items()):
            partitioners |= chosen
    return partitioners


def _without_missed_copies(past: _Past, plan: Plan, placement: Placement) -> Placement:
    """A copy is whole only if it has run whenever its table has."""
    kept_with: dict[str, set[str]] = {}
    for entry, stores in past:
        running = _store_names(entry.all_signatures)
        for name in stores:
            kept_with[name] = kept_with.get(name, running) & running
    while missed := {
        copy
        for copy, table in copied_tables(plan.placed(placement).graph).items()
        if copy not in kept_with.get(table, [copy])
    }:
        placement = replace(placement, missed_copies=placement.missed_copies | missed)
    return placement


class Lineage:
    """Replays entries, leaving out those that it would have refused, so that all readers agree on a race.

    State whose topic has been deleted, and so is not among `topic_ids`, binds nobody.
    """

    def __init__(
        self, entries: Collection[Entry], topic_ids: Collection[str], resizes: Resizes | None = None
    ) -> None:
        self._resizes = resizes or Resizes()
        self._moved = moved_topics(entries)
        self._widths = frozenset(width for entry in entries if entry.keys for width in entry.keys.widths)
        self._topic_ids = topic_ids
        self._accepted: list[Entry] = []
        self._stored: dict[tuple[str, str], Signature] = {}
        for entry in entries:
            if not self.refusals(entry):
                self._accept(entry)

    def refusals(self, entry: Entry) -> list[str]:
        found = list(misreadings(self._stored, self._living(entry)))
        # A revert may drop what a later topology added, and so may an old pod that restarts mid-rollout.
        if all(comparable(earlier.signatures) != comparable(entry.signatures) for earlier in self._accepted):
            found += self.left_behind(entry)
        return found

    def left_behind(self, entry: Entry) -> list[str]:
        latest = self._living(self._accepted[-1]) if self._accepted else []
        kept = {each.key for each in entry.signatures}
        if self._accepted and entry.keys is not None and kept.issuperset(each.key for each in latest):
            # The stores stay, so records on their way to them in a topic that no step names are still due.
            added = (self._accepted[-1].keys or Keys()).added
            copies = {each.name for each in added if each.kind == "store"}
            latest += [each for each in added if each.name not in copies]
        return list(strandings(latest, entry.all_signatures, entry.discarded))

    def holds(self, entry: Entry) -> bool:
        return any(map(entry.is_like, self._accepted))

    def ends_with(self, entry: Entry) -> bool:
        return any(map(entry.is_like, self._accepted[-1:]))

    def kept_steps(
        self, plan: Plan, signatures: list[Signature], discarded: Collection[str]
    ) -> list[KeptStep]:
        """For a topology that has run before: the `repartition` steps that have been put into it since."""
        kept: dict[str, KeptStep] = {}
        has_run, outline = False, plan.outline.digest
        for entry in self._accepted:
            living = {each.name for each in self._living(entry) if each.kind == "repartition"}
            kept = {name: step for name, step in kept.items() if name not in entry.discarded}
            if has_run and entry.outline == outline:
                kept |= {step.name: step for step in entry.steps if step.name in living}
            has_run |= entry.signatures == signatures
        own = {each.name for each in signatures if each.kind == "repartition"}
        return [step for name, step in kept.items() if name not in own and name not in discarded]

    def placement(self, plan: Plan, otherwise: Placement | None = None) -> Placement:
        """What the app's past decides. A source that was moved stays so, and a store keeps its first rules.

        What the past leaves open is taken from `otherwise`.
        """
        otherwise, past = otherwise or Placement(), self._with_lasting_stores()
        placement = Placement(
            self._moved | otherwise.moved,
            _old_stores(past, otherwise.old_stores),
            scattered=otherwise.scattered,
            widths=self._widths | otherwise.widths,
            partitioners=_chosen_partitioners(past),
            counts={
                each.name: int(each.traits["partitions"])
                for each in self._stored.values()
                if each.kind == "store" and "partitions" in each.traits
            },
            generations=self._resizes.generations,
        )
        for group in plan.key_groups:
            if partitioner := placement.partitioner(group.stores) or otherwise.partitioner(group.stores):
                placement = placement.following(partitioner, group.stores)
        return _without_missed_copies(past, plan, placement)

    def _with_lasting_stores(self) -> _Past:
        """A store in use ever since counts even if its changelog is gone, which its files may replace."""
        lasting: _Past = []
        in_use = _store_names(self._accepted[-1].signatures) if self._accepted else set()
        for entry in reversed(self._accepted):
            in_use &= _store_names(entry.signatures)
            lasting.append((entry, in_use | _store_names(self._living(entry))))
        return lasting[::-1]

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
