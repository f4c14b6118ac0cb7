"""A thread's part in a resize: its tasks copy their stores and answer each step."""

import time
from collections import Counter
from collections.abc import Generator

from headrace._engine.bequest import Bequest
from headrace._engine.metadata import RESIZE
from headrace._engine.task import Task
from headrace._kafka.client.offsets import pause
from headrace._kafka.ownership.machine import Ownership
from headrace._kafka.ownership.records import NOTHING_VETTED, Vetted
from headrace._kafka.resizing.marks import digest_of
from headrace._kafka.resizing.rules import Crew
from headrace._kafka.resizing.successors import Successors
from headrace._kafka.tasks.owned_task import OwnedTask
from headrace._kafka.tasks.scheduler import LONGEST_PASS_S
from headrace._kafka.tasks.services import TaskServices
from headrace._kafka.tasks.task_set import TaskSet
from headrace._kafka.tasks.writer import KafkaWriter
from headrace._kafka.topics.topics import Topics
from headrace.model.report import ResizeReport

_SHORTEST_TURN_S = 0.03
_TURNS_PER_QUEUE = 16
_LEDGER_EVERY_S = 30
_HURRY_AFTER_A_SWITCH_S = 10


class Resizer:
    def __init__(
        self, services: TaskServices, tasks: TaskSet, machine: Ownership, totals: Counter[tuple[str, str]]
    ) -> None:
        self.is_copying = False
        self._services = services
        self._watch = services.watch
        self._tasks = tasks
        self._machine = machine
        self._totals = totals
        self._successors: Successors | None = None
        self._digest = ""
        self._ledger_reading = self._read_ledger()
        self._built_at = self._turn_ended_at = time.monotonic()

    @property
    def vetted(self) -> Vetted:
        slots = self._successors.vetted & self._tasks.hold.running if self._successors else frozenset()
        return (self._watch.resizes.last.number, slots) if slots else NOTHING_VETTED

    @property
    def is_in_a_hurry(self) -> bool:
        """Whether output stands still for a switch, or has only just begun again."""
        resizes = self._watch.resizes
        is_new = resizes.stage == "switched" and time.monotonic() - self._built_at < _HURRY_AFTER_A_SWITCH_S
        return resizes.is_switching or is_new

    def step(self, writer: KafkaWriter | None) -> bool:
        """Returns whether a task has a new answer to commit."""
        self._watch.poll(self._crew)
        resizes = self._watch.resizes
        if not resizes.last.number:
            return False
        if (after := self._watch.after) is not None:
            if self._successors is None:
                self._successors, self._digest = Successors(self._services, after), digest_of(after)
            self._successors.advance(self._tasks.hold.running | self._tasks.hold.copies)
            next(self._ledger_reading)
            for task in self._tasks.running():
                task.bequest = task.bequest or self._bequest(task, after)
            if writer is not None:
                self._copy(writer)
        answers, self._watch.answers = self._watch.answers, {}
        if answers and writer is not None:
            writer.commit_also(answers)
        return any([bool(answers), *map(self._answer, self._tasks.running())])

    def report(self) -> ResizeReport | None:
        resizes, changes = self._watch.resizes, [*self._watch.wish.changes]
        if resizes.stage == "tidied":
            return ResizeReport("waiting", changes, blocked=self._watch.refusal) if changes else None
        if not resizes.is_under_way:
            return ResizeReport("finishing")
        counts = [task.bequest.progress for task in self._tasks.running() if task.bequest]
        why = resizes.last.why and f"the switch will be tried again, since {resizes.last.why}"
        return ResizeReport(
            "switching" if resizes.is_switching else "copying" if resizes.stage == "copying" else "following",
            changes,
            sum(copied for copied, _ in counts),
            sum(total for _, total in counts),
            self._successors.behind if self._successors else 0,
            (self._successors and self._successors.conflict) or self._watch.refusal or why or None,
        )

    def close(self) -> None:
        self._ledger_reading.close()
        if self._successors is not None:
            self._successors.close()

    def _bequest(self, task: Task, after: Topics) -> Bequest | None:
        changes = [it for it in self._watch.resizes.changes if it.kind == "store" and it.name in task.stores]
        return Bequest(after.plan, after.ids, changes, task.stores, task.partition) if changes else None

    def _read_ledger(self) -> Generator[None]:
        """Every task reads it after the switch, and should then find little that is new."""
        while True:
            yield from self._services.ledger.copy.catch_up()
            yield from pause(_LEDGER_EVERY_S)

    def _crew(self) -> Crew | None:
        machine = self._machine
        if not (machine.is_planner and machine.is_placed):
            return None
        return Crew(
            [each.profile for each in machine.table.members.values()], machine.clear_generation is not None
        )

    def _copy(self, writer: KafkaWriter) -> None:
        """For as long as the thread was at other work, so that neither starves the other."""
        started = time.monotonic()
        until = started + min(max(started - self._turn_ended_at, _SHORTEST_TURN_S), LONGEST_PASS_S)
        room, rows = self._services.settings.queue_bytes // _TURNS_PER_QUEUE, 0
        while (owned := self._next_to_copy()) and room > 0 and time.monotonic() < until:
            assert owned.running is not None and owned.running.bequest is not None
            owned.has_sent = True
            count, size = owned.running.bequest.copy_page(writer)
            rows, room = rows + count, room - size
        self.is_copying = owned is not None
        if rows:
            self._totals["resize_copied", ""] += rows
            writer.end_changes(rows)
        self._turn_ended_at = time.monotonic()

    def _next_to_copy(self) -> OwnedTask | None:
        bequests = ((owned, owned.running.bequest) for owned in self._tasks if owned.running)
        return next((owned for owned, bequest in bequests if bequest and bequest.has_rows), None)

    def _answer(self, task: Task) -> bool:
        resizes = self._watch.resizes
        is_done = task.bequest is None or task.bequest.is_whole
        task.is_frozen = resizes.is_frozen and self._watch.wish.drained.issuperset(task.inputs)
        if task.is_frozen:
            sources = (each for topic, each in task.inputs.items() if topic in self._services.plan.sources)
            is_done = is_done and not task.replays and not any(each.waiting for each in sources)
        # An app that has moved keeps its marks, which show a lineage that was deleted.
        is_needed = resizes.stage != "tidied" or resizes.generations
        mark = [resizes.last.number, int(is_done), self._digest] if is_needed else None
        is_news = task.notes.get(RESIZE) != mark
        if mark is None:
            task.notes.pop(RESIZE, None)
        else:
            task.notes[RESIZE] = mark
        return is_news or (task.bequest is not None and task.bequest.wants_commit)
