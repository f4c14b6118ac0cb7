"""Chooses which of a task's inputs to read next: the one with the smallest timestamp."""

from collections.abc import Iterator, Sequence
from itertools import islice

from headrace._engine.decoding import Decoded
from headrace._engine.inputs import Input

MAX_INPUT_WAIT_MS = 5000
"""How long a task holds back its other inputs for one that has lag but delivers nothing."""


class InputMerger:
    """Of equal timestamps, that of the input given first is taken first."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self._waiting_since: dict[str, int] = {}
        self._given_up: set[str] = set()

    def wait_anew(self, now: int) -> None:
        """While the log is busy with other partitions, an input's silence is no sign that it is away."""
        self._waiting_since = dict.fromkeys(self._waiting_since, now)

    def next_run(self, now: int, limit: int) -> tuple[Input, Iterator[Decoded]] | None:
        """An input and its records up to another's turn, or None if there are none or it must wait."""
        heads = [(source.queue[0][2], rank) for rank, source in enumerate(self._inputs) if source.queue]
        if not heads:
            return None
        if len(self._inputs) > 1 and self._must_wait(now):
            return None
        heads.sort()
        source = self._inputs[heads[0][1]]
        if len(heads) == 1:
            return source, islice(iter(source.queue.popleft, None), min(limit, len(source.queue)))
        return source, islice(_take(source, heads[1][0] + (heads[0][1] < heads[1][1])), limit)

    def _must_wait(self, now: int) -> bool:
        wait = False
        for source in self._inputs:
            if source.queue or source.caught_up:
                self._waiting_since.pop(source.topic, None)
                self._given_up.discard(source.topic)
            elif now - self._waiting_since.setdefault(source.topic, now) >= MAX_INPUT_WAIT_MS:
                self._given_up.add(source.topic)
            elif source.topic not in self._given_up:
                wait = True
        return wait


def _take(source: Input, until: int) -> Iterator[Decoded]:
    queue = source.queue
    while queue and queue[0][2] < until:
        yield queue.popleft()
