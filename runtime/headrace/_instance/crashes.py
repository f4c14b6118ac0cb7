"""What a thread's crashes so far mean for its next process. It is given the time."""

from headrace._instance.messages import Suspects
from headrace._kafka.tasks.parking import (
    FAILURES_FOR_LONGEST_BACKOFF,
    REMEMBERED_S,
    Failure,
    backoff_s,
    rest_s,
)
from headrace.model.report import Problem


class Crashes:
    """A crash on a known record is its task's, which is parked. Any other is the thread's own."""

    def __init__(self) -> None:
        self.problem: Problem | None = None
        """It stays in the report until the thread has got past it."""
        self.suspects: Suspects = {}
        self.start_at = 0.0
        self._in_a_row = 0
        self._rest_until = 0.0

    @property
    def is_hopeless(self) -> bool:
        return rest_s(self._in_a_row) > 0

    def is_resting(self, now: float) -> bool:
        """Whether it should leave its slots to healthy threads."""
        return now < self._rest_until

    def note(self, problem: Problem, place: tuple[str, int] | None, now: float) -> None:
        self.problem, self.start_at = problem, now
        if place is None:
            self._in_a_row += 1
            self.start_at += backoff_s(self._in_a_row)
            self._rest_until = self.start_at + rest if (rest := rest_s(self._in_a_row)) else 0
        else:
            before = self.suspects[place].count if place in self.suspects else 0
            self.suspects[place] = Failure(place[1], problem, before + 1, now)

    def note_death_of_instance(
        self, problem: Problem, place: tuple[str, int], is_repeat: bool, now: float
    ) -> None:
        """Each try of a record that kills the instance stops every task, so it gets the longest wait."""
        self.problem = problem
        self.suspects[place] = Failure(
            place[1], problem, FAILURES_FOR_LONGEST_BACKOFF if is_repeat else 1, now
        )

    def note_health(self, has_tasks: bool, now: float) -> None:
        """A thread that is well only because it rests has shown nothing, until it could have had tasks."""
        if has_tasks or not self._rest_until or now > self._rest_until + REMEMBERED_S:
            self.problem, self.suspects, self._in_a_row, self._rest_until = None, {}, 0, 0
