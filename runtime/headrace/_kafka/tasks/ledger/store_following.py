"""Keeps a copy of a task's stores close behind the commits of its owner, on another instance."""

import time
from collections.abc import Generator, Mapping

from headrace._kafka.tasks.ledger.store_recovery import StoreRecovery
from headrace._kafka.tasks.restore import Restoration, loader, may_miss_deletes
from headrace._kafka.topics.topic_settings import tombstone_seconds
from headrace._serdes.records import Position

_QUICK_ROUND_S = 0.5
# On a busy thread no round is quick. There a copy is as warm as it will get once rounds stop shrinking.
_SHRINKING, _LONGEST_WARM_ROUND_S = 0.7, 10
_VOUCH_EVERY_S = 600


class StoreFollowing(StoreRecovery):
    """It reads in rounds, each up to what was committed when the round began."""

    _is_warm = _knows_lag = False
    _round_began_at: float | None = None

    @property
    def is_warm(self) -> bool:
        began_at = self._round_began_at
        return self._is_warm and (began_at is None or time.monotonic() - began_at < _LONGEST_WARM_ROUND_S)

    @property
    def lag(self) -> int | None:
        return self.remaining if self._knows_lag else None

    def follow(self, positions: Mapping[str, Position], in_doubt: bool) -> Generator[None]:
        """Ends if the stores must be looked at again. It drops files only where their owner would."""
        began_at = time.monotonic()
        earlier = (yield from self._earlier_homes(positions)) if in_doubt else {}
        if earlier:
            # The owner writes on, so the ends must be from after the ledger.
            yield from self.look()
        homes = {name: self._home_now(name, positions) for name in self._stores}
        for name, was in earlier.items():
            if name in self._topics.layout.reused:
                continue
            if was.topic != homes[name].topic:
                # Its next owner copies it to a new changelog, so there is nothing to follow.
                del homes[name]
            elif self._has_lost_rows(was, homes[name]):
                return
        for name, home in homes.items():
            self._restore_from(name, home)
        self._knows_lag = True
        yield from self._finish_restorations()
        last_s = time.monotonic() - began_at
        self._is_warm = last_s < _QUICK_ROUND_S
        while True:
            ends, began_at = yield from self._services.horizons.next([self._places[name] for name in homes])
            self._restorations.clear()
            if not all([self._begin_round(name, ends[self._places[name]]) for name in homes]):  # noqa: C419
                self._is_warm = False
                return
            self._round_began_at = began_at
            yield from self._finish_restorations()
            took_s, self._round_began_at = time.monotonic() - began_at, None
            has_settled = self._is_warm or took_s < _QUICK_ROUND_S or took_s > _SHRINKING * last_s
            self._is_warm, last_s = has_settled and took_s < _LONGEST_WARM_ROUND_S, took_s

    def _begin_round(self, name: str, end: int) -> bool:
        """Returns False if the files have fallen too far behind to be caught up."""
        store, place = self._stores[name], self._places[name]
        checkpoint, config = store.disk.checkpoint, self._topics.configs[place[0]]
        position = checkpoint.offsets.get(self._partition, self._starts[place])
        age_s = time.time() - checkpoint.written_at
        if end > position:
            if checkpoint.written_at and may_miss_deletes(store, config):
                return False
            take = loader(store, self._partition, self._to_rows(name, place[0]))
            self._start(Restoration(place, position, end, take))
        elif checkpoint.written_at and age_s > min(_VOUCH_EVERY_S, tombstone_seconds(config) / 4):
            # Files that were whole a moment ago can miss no delete, however old their last row is.
            store.load([], {})
        return True
