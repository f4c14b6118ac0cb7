"""Brings a task's stores to their last commit, from wherever their rows are.

That is usually the changelog. It is a source topic for a table that needs no changelog, or needed none until
now, and the files themselves if the changelog has lost rows. Stores that need a changelog then move to it.
"""

import logging
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace._engine.commit import TopicPartition
from headrace._engine.metadata import REUSED_BY, read_metadata
from headrace._engine.source_rows import row_decoder
from headrace._kafka.client.errors import TASK_FAULTS, StateLostError
from headrace._kafka.client.offsets import OffsetQuery, answer
from headrace._kafka.tasks.ledger.records import Home
from headrace._kafka.tasks.ledger.resume import bypassed_ledger, standing
from headrace._kafka.tasks.ledger.store_moves import Move
from headrace._kafka.tasks.restore import (
    Restoration,
    Take,
    ToRows,
    changelog_rows,
    may_miss_deletes,
    plan_restorations,
    restoration_of,
)
from headrace._serdes.records import Position, RawRecord
from headrace._serdes.values.event_time import wall_clock
from headrace._state.disk import Checkpoint
from headrace._state.store import Store
from headrace._verbs.kit.context import NO_NODES, Context

if TYPE_CHECKING:
    from headrace._kafka.tasks.services import TaskServices

log = logging.getLogger(__name__)


class StoreRecovery:
    def __init__(self, services: "TaskServices", stores: Mapping[str, Store], partition: int) -> None:
        self._services = services
        self._plan, self._topics, self._ledger = services.plan, services.topics, services.ledger
        self._stores = stores
        self._partition = partition
        reused = self._topics.layout.reused
        self._places = {
            name: (reused.get(name) or self._plan.changelog_topic(name), partition) for name in stores
        }
        """Where each store's rows go from now on."""
        self._starts: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, int] = {}
        self._restorations: list[Restoration] = []
        self._moves: list[Move] = []
        self._left: list[str] = []
        self._fault: BaseException | None = None

    @property
    def remaining(self) -> int:
        to_copy = sum(max(1, (move.home.end or 0) - move.copied) for move in self._moves)
        return to_copy + sum(restoration.remaining for restoration in self._restorations)

    @property
    def changelog_records(self) -> int:
        return sum(
            max(0, self._stores[name].disk.checkpoint.offsets.get(self._partition, 0) - self._starts[place])
            for name, place in self._places.items()
            if place in self._starts
        )

    def close(self) -> None:
        for restoration in self._restorations:
            self._services.restorer.remove(restoration)
        self._ledger.forget([*map(self._plan.kept_as, self._stores), *self._left], self._partition)

    def look(self) -> Generator[None, None, bool]:
        """Returns whether a changelog seems to have lost rows, so that the ledger must be read."""
        admin, places = self._services.admin, set(self._places.values())
        self._starts = yield from answer(OffsetQuery.starts, admin, places)
        self._ends = yield from answer(OffsetQuery.ends, admin, places)
        # Files are dropped on the word of these offsets, so they must be of the topics that we take them for.
        yield from self._ledger.guard.confirm({topic for topic, _ in places})
        return any(
            self._starts[place] or self._files_end(name, self._topics.origin(place[0])) > self._ends[place]
            for name, place in self._places.items()
            if place[0] not in self._plan.sources
        )

    def recover(self, positions: Mapping[str, Position], in_doubt: bool) -> Generator[None]:
        """If `in_doubt`, the ledger has been read."""
        homes = {name: self._home_now(name, positions) for name in self._stores}
        earlier: dict[str, Home] = {}
        if in_doubt:
            self._note_stores_left(positions)
            earlier = yield from self._earlier_homes(positions)
        to_move = {}
        for name, home in homes.items():
            was = earlier.get(name)
            if was is None or name in self._topics.layout.reused:
                self._restore_from(name, home)
            elif was.topic != home.topic:
                yield from self._restore_from_source(name, was)
                to_move[name] = was
            elif self._has_lost_rows(was, home):
                self._restore_from_files(name, was, home)
                to_move[name] = was
            else:
                self._restore_from(name, home)
        yield from self._finish_restorations()
        for name, home in homes.items():
            if name in to_move:
                yield from self._move(name, to_move[name], home, positions)
            else:
                self._ledger.follow(self._plan.kept_as(name), self._partition, home, is_news=in_doubt)

    def _home_now(self, name: str, positions: Mapping[str, Position]) -> Home:
        topic, _ = place = self._places[name]
        end = positions[topic].offset if topic in positions else self._ends[place]
        return Home(topic, self._topics.info[topic].id, self._starts[place], end)

    def _source_homes(self, positions: Mapping[str, Position]) -> dict[str, Home]:
        """By store, the source that was its changelog when that source's offset was committed."""
        return {
            name: Home(topic, self._topics.info[topic].id, end=position.offset)
            for topic, position in positions.items()
            for name in read_metadata(position).get(REUSED_BY, ())
        }

    def _note_stores_left(self, positions: Mapping[str, Position]) -> None:
        for name, home in self._source_homes(positions).items():
            if name not in self._stores:
                self._left.append(name)
                self._ledger.leave(name, self._partition, home)

    def _earlier_homes(self, positions: Mapping[str, Position]) -> Generator[None, None, dict[str, Home]]:
        ledger, partition = self._ledger.copy, self._partition
        kept_as = {name: self._plan.kept_as(name) for name in self._stores}
        inherited = {name: home for name in self._stores if (home := ledger.start.stores.get(kept_as[name]))}
        # A repartition may have come between a store and its source, which is then another task's input.
        apart = {home.topic for home in inherited.values()} & self._plan.sources.keys() - positions.keys()
        sources = dict(positions)
        if apart:
            found = yield from answer(self._services.committed.ask, [(topic, partition) for topic in apart])
            sources |= {topic: position for (topic, _), position in found.items()}
            yield from ledger.catch_up()
        noted = {
            name: home for name, home in self._source_homes(sources).items() if kept_as.get(name) == name
        }
        homes = {}
        # The ledger knows nothing of what an earlier release did, as after a rollback.
        bypassed = {topic for topic, position in positions.items() if bypassed_ledger(position)}
        for name in self._stores:
            home = ledger.home(kept_as[name], partition) or noted.get(name) or inherited.get(name)
            if name in noted and noted[name].topic in bypassed:
                home = noted[name]
            elif home and (source := sources.get(home.topic)):
                if home.topic in bypassed or (home.end is None and read_metadata(source)):
                    # Its offset does not name the store, which has therefore moved.
                    home = None
                elif home.end is None:
                    home = replace(home, end=source.offset)
            if home and home.topic_id not in ledger.start.freed:
                homes[name] = home
        return homes

    def _has_lost_rows(self, was: Home, now: Home) -> bool:
        if was.moving_to is not None:
            return True
        is_whole = (
            was.topic_id == now.topic_id and now.start <= was.start and (was.end or 0) <= (now.end or 0)
        )
        return not is_whole and was.end != was.start

    def _restore_from(self, name: str, home: Home) -> None:
        span = {(home.topic, self._partition): (home.start, home.end or 0)}
        self._start(
            *plan_restorations(self._stores[name], self._topics, span, self._to_rows(name, home.topic))
        )

    def _to_rows(self, name: str, topic: str) -> ToRows:
        if (source := self._plan.sources.get(topic)) is None:
            return changelog_rows
        return row_decoder(source, Context(self._plan, NO_NODES, 0, {}, {}, wall_clock()), self._stores[name])

    def _restore_from_source(self, name: str, was: Home) -> Generator[None]:
        if was.topic in self._plan.sources and self._topics.info[was.topic].id == was.topic_id:
            place = (was.topic, self._partition)
            starts = yield from answer(OffsetQuery.starts, self._services.admin, [place])
            self._restore_from(name, replace(was, start=starts[place]))
        else:
            log.warning(
                "The store %s starts empty: it was a copy of %s, which the app has lost", name, was.topic
            )
            self._stores[name].disk.reset()

    def _restore_from_files(self, name: str, was: Home, now: Home) -> None:
        """Never drops them: they may be the only copy."""
        store, place = self._stores[name], self._places[name]
        reached = self._files_end(name, self._topics.origin(was.topic, was.topic_id))
        if was.end is not None and reached >= was.end:
            return
        end = now.end or 0
        if was.topic_id == now.topic_id and (was.end or 0) <= end and 0 <= reached <= end:
            # A changelog ends in a commit's marker, so files that lack only that have every row.
            if reached >= end - 1:
                return
            if reached >= now.start and not may_miss_deletes(store, self._topics.configs[now.topic]):
                self._start(restoration_of(store, place, reached, end, changelog_rows))
                return
        fate = "has lost records, as by retention" if was.topic_id == now.topic_id else "was deleted"
        raise StateLostError(
            f"{was.topic} {fate}, and this instance has no files that are known to hold the last commit of "
            f"the store {name!r}, partition {self._partition}. An instance that has them rebuilds the topic. "
            f"Otherwise run `headrace reset` to compute the state again, or give the store a new name and "
            f"add {name!r} to spec.discardStores to go on without it"
        )

    def _move(self, name: str, was: Home, now: Home, positions: Mapping[str, Position]) -> Generator[None]:
        store, place, moves = self._stores[name], self._places[name], self._services.moves
        held = {
            (topic, self._partition): standing(self._topics, topic, at) for topic, at in positions.items()
        }
        if was.end is None and was.topic == now.topic:
            # Only the changelog's end shows that the files are whole, and the copy is about to move that.
            was = replace(was, end=self._files_end(name, self._topics.origin(was.topic, was.topic_id)))
            yield from moves.carry_out(Move(store, self._plan.kept_as(name), place, was, held))
        # A copy goes on where it stopped, unless the changelog has changed under it.
        target = f"{now.topic_id} {now.start}"
        going = replace(was, moving_to=target, moved=was.moved if was.moving_to == target else b"")
        self._moves.append(move := Move(store, self._plan.kept_as(name), place, going, held))
        log.info("%s %s to %s[%d]", "Going on copying" if going.moved else "Copying", name, *place)
        self._start(Restoration(place, now.start, now.end or 0, move.note_strays))
        yield from self._finish_restorations()
        yield from moves.carry_out(move)
        end = (yield from answer(OffsetQuery.ends, self._services.admin, [place]))[place]
        move.home = replace(now, end=end)
        yield from moves.carry_out(move)
        # After a crash just here the files are dropped, and restored from a changelog that is whole.
        store.disk.checkpoint = Checkpoint(self._topics.origin(now.topic))
        store.load([], {self._partition: end})
        self._moves.remove(move)

    def _start(self, restoration: Restoration) -> None:
        restoration.take = partial(self._take, restoration.take)
        self._restorations.append(restoration)
        self._services.restorer.add(restoration)

    def _take(self, take: Take, records: Sequence[RawRecord], reached: int) -> None:
        """The restorer serves other tasks too, so a fault waits to be raised in this one."""
        try:
            if self._fault is None:
                take(records, reached)
        except TASK_FAULTS as fault:
            self._fault = fault

    def _finish_restorations(self) -> Generator[None]:
        while self._fault is None and any(restoration.remaining for restoration in self._restorations):
            yield
        if self._fault is not None:
            raise self._fault

    def _files_end(self, name: str, origin: str) -> int:
        """How much of that topic the store's files hold, or -1 if they are of another."""
        checkpoint = self._stores[name].disk.checkpoint
        return checkpoint.offsets.get(self._partition, 0) if checkpoint.topic_id == origin else -1
