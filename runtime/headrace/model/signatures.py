"""Whether a changed topology can carry on with the state that an earlier one stored.

A signature holds only what decides how stored bytes are read. It is a stored format: see docs/formats.md.
What functions compute cannot be compared, so that stays the user's to judge.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import msgspec

from headrace.model.durations import format_duration

Traits = dict[str, str | int]
"""A trait that only one of two signatures has is no conflict: that is how a field can be added."""

FIELDS_WITH_ROWS = "fields that keep values"
_UNLESS_GIVEN: Traits = {"envelope": "none", FIELDS_WITH_ROWS: "none"}
FIELD = "field "
BY_KEY = "-by-key"
"""Ends the name of the topic that a source is repartitioned through, where no step asks for it."""
TABLE, TABLE_VERSION = "grouped table", "version of the ranked rows"
VERSION, OLDEST = "version", "oldestVersion"
"""The version of a store's values, and the first that it can upgrade. Without them, both are 1."""
_MOST_SHOWN = 5


class Signature(msgspec.Struct, frozen=True):
    kind: Literal["store", "repartition"]
    name: str
    owner: str
    """The name that the user gave. One step may make several stores and topics from it."""
    traits: Traits

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


def in_brief(refused: list[str]) -> str:
    """One message, short enough for a condition."""
    more = len(refused) - _MOST_SHOWN
    return "; ".join(refused[:_MOST_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def misreadings(stored: Mapping[tuple[str, str], Signature], new: list[Signature]) -> Iterator[str]:
    for signature in new:
        old = _UNLESS_GIVEN | stored[signature.key].traits if signature.key in stored else {}
        now = signature.traits | {
            name: signature.traits.get(name, each) for name, each in _UNLESS_GIVEN.items()
        }
        if signature.kind == "repartition":
            # Its records, and the stores behind it, are moved to the new count.
            now.pop("partitions", None)
        changed = [name for name, value in now.items() if old.get(name, value) != value]
        changed = [name for name in changed if name not in (VERSION, OLDEST)]
        if changed:
            # The first says the most: the others often follow from it.
            trait = changed[0]
            before, after = (_show(trait, traits[trait]) for traits in (old, now))
            yield (
                f"{_describe(signature)} was written with {trait}: {before}, and would be misread with "
                f"{trait}: {after}. Undo the change, or {_fresh_start(signature, trait)}"
            )
        elif old and (fault := _version_fault(old, now)):
            yield f"{_describe(signature)} {fault}, or {_fresh_start(signature, VERSION)}"


def _version_fault(old: Traits, now: Traits) -> str | None:
    """A value is upgraded only when it is read, so all that a store could once read may still be in it."""
    (was, had), (version, oldest) = ((int(t.get(VERSION, 1)), int(t.get(OLDEST, 1))) for t in (old, now))
    if version < was:
        return f"has values of version {was}, so it cannot go back to version {version}. Put the version back"
    if oldest <= had:
        return None
    holds = f"may have values of version {had}"
    if oldest == version:
        return f"{holds}, and version {version} has no upgrade. Give it one"
    return f"{holds}, and its upgrade can take only version {oldest}. Let the upgrade read `version`"


def strandings(old: list[Signature], new: list[Signature], discarded: Collection[str]) -> Iterator[str]:
    kept = {each.key for each in new}
    # A global table is read from the start of its topic, so it holds nothing of its own.
    gone = [each for each in old if each.key not in kept and each.traits.get("step") != "globalTable"]
    told: set[str] = set()
    for each in sorted(gone, key=lambda each: (each.kind != "store", each.name)):
        if each.name not in discarded and each.owner not in discarded and each.owner not in told:
            told.add(each.owner)
            loss = "its state" if each.kind == "store" else "any records still in it"
            advice = f"Put it back, or add {each.owner!r} to spec.discardStores to go on without it"
            if each.kind == "repartition" and ("repartition", f"to-{each.name}") in kept:
                advice += f". If a `repartition` step takes its place, give that `name: {each.name}`"
            elif each.name.endswith(BY_KEY) and not each.traits:
                advice = (
                    "If a `repartition` step takes its place, put that just before the first step that keeps "
                    f"state, and give it `name: {each.name}`. Otherwise let the lag reach 0, and add "
                    f"{each.owner!r} to spec.discardStores"
                )
            yield f"{_describe(each)} is no longer in the topology, which would strand {loss}. {advice}"
    yield from _latecomers(old, new)


def _latecomers(old: list[Signature], new: list[Signature]) -> Iterator[str]:
    had = {each.key for each in old}
    for each in new:
        if each.key not in had and ("store", table := each.traits.get(TABLE)) in had:
            yield (
                f"{_describe(each)} would start empty, and then take out rows that the table {table!r} had "
                "before it. Run `headrace reset` or take a new applicationId, so that it sees them all; or "
                "start the table afresh too"
            )


def comparable(signatures: list[Signature]) -> list[Signature]:
    """To tell whether a topology has run before, perhaps under a release that did not name grouped tables."""
    return [
        msgspec.structs.replace(each, traits={name: it for name, it in each.traits.items() if name != TABLE})
        for each in signatures
    ]


def _describe(signature: Signature) -> str:
    return f"the {'store' if signature.kind == 'store' else 'repartition topic'} {signature.name!r}"


def _show(trait: str, value: str | int) -> str:
    return format_duration(int(value)) if trait in ("size", "advance", "gap") else str(value)


def _fresh_start(signature: Signature, trait: str) -> str:
    if trait.startswith(FIELD):
        return "give the field a new name"
    if trait == TABLE_VERSION:
        return "give the rows their earlier shape in a mapValues before the groupBy"
    if trait == FIELDS_WITH_ROWS:
        return "put a new field of that kind into an aggregate with a store of its own"
    if signature.traits.get("step") == "globalTable":
        return "give the store a new name"
    what = "store" if signature.kind == "store" else "step's store, or the step,"
    return f"give the {what} a new name and add {signature.owner!r} to spec.discardStores to start it afresh"
