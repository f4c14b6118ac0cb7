"""Evens out the working threads' loads, with few moves."""

from collections import Counter
from collections.abc import Mapping

from headrace._kafka.ownership.planning.candidates import Warmth, fits, warmth
from headrace._kafka.ownership.records import Slot, Table

# A thread with its share of the tasks weighs at least this. So quiet slots are spread by their number of
# tasks, and the noise in small loads moves nothing.
_LEAST_LOAD = 0.25
# Once anything moves, the balance is made this good, so that it then lasts.
_FINE_TOLERANCE = 0.03
_ROUNDING = 1e-9


class Balance:
    def __init__(self, table: Table, slots: dict[int, Slot], loads: Mapping[int, float]) -> None:
        self._table = table
        self._slots = slots
        threads = sorted(name for name, it in table.members.items() if it.profile.mode == "working")
        widths = max((member.profile.widths for member in table.members.values()), key=sum, default=())
        self._tasks = {number: max(1, sum(number < width for width in widths)) for number in slots}
        per_task = _LEAST_LOAD * min(len(threads), len(slots)) / max(1, sum(self._tasks.values()))
        self._floors = {number: per_task * tasks for number, tasks in self._tasks.items()}
        self.weights = {number: max(floor, loads.get(number, 0)) for number, floor in self._floors.items()}
        self.homes: dict[int, str] = {}
        self._totals = dict.fromkeys(threads, 0.0)
        self._measured = dict.fromkeys(threads, 0.0)
        """The part of each total that comes from slots above their floors, and so is noisy."""
        self._movable: dict[str, list[int]] = {name: [] for name in threads}
        self._kinds: Counter[tuple[str, int]] = Counter()
        """How many slots of each number of tasks a thread has. A narrow stage is in the fuller ones."""

    def put(self, number: int, name: str, is_pinned: bool) -> None:
        self.homes[number] = name
        self._count(number, name, 1)
        if not is_pinned:
            self._movable[name].append(number)

    def lightest(self, number: int, warmths: Mapping[str, Warmth]) -> str:
        """Among the threads that follow the slot, if any do."""

        def cost(name: str) -> tuple[int, float, int, int]:
            rank, total = warmths[name], round(self._totals[name], 9)
            return -max(rank, Warmth.OLD_FILES), total, self._kinds[name, self._tasks[number]], -rank

        return min(sorted(warmths), key=cost)

    def even_out(self, tolerance: float | None) -> None:
        """Does nothing unless a step gains more than `tolerance`. Each lowers the sum of squared totals."""
        if tolerance is None or self._step(tolerance):
            while self._step(_FINE_TOLERANCE):
                pass

    def _step(self, tolerance: float) -> bool:
        ranked = sorted(self._totals, key=self._totals.__getitem__)
        for attempt in (self._move_one, self._swap_two):
            for giver in reversed(ranked):
                noise = tolerance * self._measured[giver] + _ROUNDING
                for taker in ranked:
                    if (gap := self._totals[giver] - self._totals[taker]) <= noise:
                        break
                    if attempt(giver, taker, gap, noise):
                        return True
        return False

    def _move_one(self, giver: str, taker: str, gap: float, noise: float) -> bool:
        def merit(number: int) -> tuple[bool, Warmth, float, int]:
            kind, weight = self._tasks[number], self.weights[number]
            spreads_a_stage = self._kinds[giver, kind] - self._kinds[taker, kind] > 1
            is_hot = weight > self._floors[number]
            rank = warmth(self._table, taker, number, self._slots[number])
            return spreads_a_stage or is_hot, rank, round(min(weight, gap - weight), 9), number

        if choices := [n for n in self._offers(giver, taker) if self.weights[n] < gap - noise]:
            self._move(max(choices, key=merit), taker)
        return bool(choices)

    def _swap_two(self, giver: str, taker: str, gap: float, noise: float) -> bool:
        if self._measured[giver] < _ROUNDING:
            return False
        weights, returns = self.weights, self._offers(taker, giver)
        swaps = [
            (abs(gap / 2 - difference), there, back)
            for there in self._offers(giver, taker)
            for back in returns
            if noise < (difference := weights[there] - weights[back]) < gap - noise
        ]
        if swaps:
            _, there, back = min(swaps)
            self._move(there, taker)
            self._move(back, giver)
        return bool(swaps)

    def _offers(self, giver: str, taker: str) -> list[int]:
        return [number for number in self._movable[giver] if fits(self._table.members[taker], number)]

    def _move(self, number: int, taker: str) -> None:
        giver = self.homes[number]
        self._movable[giver].remove(number)
        self._count(number, giver, -1)
        self.put(number, taker, is_pinned=False)

    def _count(self, number: int, name: str, sign: int) -> None:
        self._totals[name] += sign * self.weights[number]
        self._measured[name] += sign * self.weights[number] * (self.weights[number] > self._floors[number])
        self._kinds[name, self._tasks[number]] += sign
