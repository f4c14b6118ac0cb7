"""The steps by which stores and repartition topics go to another number of partitions.

    copying ──> following ──> stopping ──> draining ──> vetting ──> switched ──> tidied
                    ^────────────┴────────────┴────────────┘       calledOff ──> tidied

Any stage before the switch can lead to calledOff. Steps are records of the lineage, and a stored format: see
docs/formats.md. Each has the number after that of the last one that counted, so their order settles races.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from headrace.model.report import PartitionChange

Stage = Literal["copying", "following", "stopping", "draining", "vetting", "switched", "calledOff", "tidied"]

_NEXT: dict[Stage, tuple[Stage, ...]] = {
    "tidied": ("copying",),
    "copying": ("following", "calledOff"),
    "following": ("stopping", "calledOff"),
    "stopping": ("draining", "following", "calledOff"),
    "draining": ("vetting", "following", "calledOff"),
    "vetting": ("switched", "following", "calledOff"),
    "switched": ("tidied",),
    "calledOff": ("tidied",),
}


class Home(msgspec.Struct, frozen=True, rename="camel"):
    """The topic that holds what a signature describes."""

    topic: str
    topic_id: str
    partitions: int


class Step(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="version", tag=3):
    number: int
    stage: Stage
    shape: str = ""
    """For copying: a digest of the app's topics and their sizes, before and after."""
    changes: tuple[PartitionChange, ...] = ()
    """For copying."""
    why: str = ""
    """For following, if a switch was given up."""
    cut: dict[str, list[int]] = {}
    """For draining: by input, the offsets up to which it is read. Without them, tasks stay where they are."""
    homes: tuple[Home, ...] = ()
    """For switched: the new one of each change."""
    notes: dict[str, list[dict[str, Any]]] = {}
    """For switched: by new repartition topic, the metadata with which each partition starts."""


@dataclass(frozen=True)
class Resizes:
    """What the steps so far add up to."""

    last: Step = field(default_factory=lambda: Step(0, "tidied"))
    generation: int = 0
    """How many resizes have begun. The latest has this number in the names of its topics."""
    shape: str = ""
    changes: tuple[PartitionChange, ...] = ()
    generations: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """By the key of its signature, that of each store and repartition topic that has been moved."""
    earlier_generations: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """The same, from before the latest resize."""
    homes: Mapping[tuple[str, str], Home] = field(default_factory=dict)

    @property
    def stage(self) -> Stage:
        return self.last.stage

    @property
    def is_under_way(self) -> bool:
        """Whether the app has two sets of topics, and still runs on the old one."""
        return "calledOff" in _NEXT[self.stage]

    @property
    def is_switching(self) -> bool:
        return self.stage == "stopping" or self.is_frozen

    @property
    def is_frozen(self) -> bool:
        """Whether time stands still for the tasks."""
        return self.stage in ("draining", "vetting")

    @property
    def next_generations(self) -> dict[tuple[str, str], int]:
        return {**self.generations, **{change.key: self.generation for change in self.changes}}

    @property
    def leftovers(self) -> dict[tuple[str, str], int]:
        """The generations of the topics that a resize which has ended leaves behind."""
        if self.stage == "switched":
            return {change.key: self.earlier_generations.get(change.key, 0) for change in self.changes}
        return {change.key: self.generation for change in self.changes if self.stage == "calledOff"}

    def step(self, stage: Stage, **details: Any) -> Step:
        return Step(self.last.number + 1, stage, **details)

    def follows(self, step: Step) -> bool:
        """Whether its writer had read every step that counts."""
        return step.number == self.last.number + 1 and step.stage in _NEXT[self.stage]

    def after(self, step: Step) -> "Resizes":
        if not self.follows(step):
            return self
        resizes = replace(self, last=step)
        if step.stage == "copying":
            resizes = replace(resizes, shape=step.shape, changes=step.changes)
            return replace(resizes, generation=self.generation + 1, earlier_generations=self.generations)
        if step.stage == "switched":
            homes = {change.key: home for change, home in zip(self.changes, step.homes, strict=True)}
            return replace(resizes, generations=self.next_generations, homes={**self.homes, **homes})
        return resizes
