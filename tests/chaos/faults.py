"""The faults. They overlap: each one that lasts is undone in the background, while others go on.

A fault returns what it hit, or None if it cannot be done just now.
"""

import operator
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos.deck import IN_A_MOVE, IN_A_RESIZE
from tests.chaos.fleet import EXTRA, HANDING_OVER, Thread, moves, send
from tests.chaos.resizes import Resizes
from tests.harness.waiting import GiveUp, wait_for

PATIENCE_S = 120
"""An app that takes longer over any one step has not recovered."""
_MOVE_SHOWS_WITHIN_S = 3


class Faults:
    def __init__(self, fleet, orders, postgres, random, failover_s, standbys, note):
        self.brokers_are_down = False
        self.resizes = Resizes(fleet, random, note)
        self._orders, self._postgres, self._database_is_down = orders, postgres, False
        self._fleet, self._kafka, self._random = fleet, fleet.app.kafka, random
        self._failover_s, self._standbys, self._note = failover_s, standbys, note
        self._background = ThreadPoolExecutor(max_workers=8)
        self._undoing = []
        self._closing = threading.Event()
        self._reports = {}
        self._changed_threads_at = 0

    def close(self):
        self._closing.set()
        self._background.shutdown()

    def inject(self, deck):
        """Do the first of the deck's faults that can be done now, and return its kind."""
        self._reports = self._fleet.reports()
        kind = deck.play(self._attempt)
        if kind is None and IN_A_MOVE.keys() & deck.cards:
            self._provoke_move()
        return kind

    def are_over(self):
        """Raises if one could not be undone."""
        for future in [future for future in self._undoing if future.done()]:
            self._undoing.remove(future)
            if error := future.exception():
                raise GiveUp(error) from error
        return not self._undoing

    def kill_thread(self):
        busy = [thread for thread, report in self._reports.items() if report["tasks"]]
        return self._kill(self._pick(busy))

    def kill_instance(self):
        return self._restart(lambda name: None)

    def kill_instance_for_good(self):
        """It comes back with no files, once the group has dropped it."""
        if name := self._spare_victim():
            self._fleet.kill(name)
            self._fleet.wipe(name)
            self._undo(name, self._until_dropped(name), lambda: self._fleet.start(name))
        return name

    def wipe_state(self):
        return self._restart(self._fleet.wipe)

    def wipe_state_and_add_thread(self):
        """The new thread joins as soon as the first has begun to restore."""
        fleet = self._fleet

        def wipe(name):
            fleet.wipe(name)
            fleet.threads[name] = 1

        def restores():
            return any(map(_has_state, fleet.instances[name].status()["threads"]))

        if self._can_spare_one() and (name := self._restart(wipe)):
            self._undo(
                name, lambda: self._wait(f"{name} to restore", restores), lambda: fleet.set_threads(name, 2)
            )
            return name
        return None

    def corrupt_state(self):
        def corrupt(name):
            files = [f for f in self._fleet.state_dir(name).rglob("*") if f.is_file() and f.stat().st_size]
            for file in self._random.sample(sorted(files), len(files) // 3):
                with file.open("r+b") as content:
                    content.seek(self._random.randrange(file.stat().st_size))
                    if self._random.random() < 0.3:
                        content.truncate()
                    else:
                        content.write(self._random.randbytes(64))

        return self._restart(corrupt)

    def change_threads(self):
        if name := self._pick(self._working()):
            self._fleet.set_threads(name, 3 - self._fleet.threads[name])
            self._changed_threads_at = time.monotonic()
            return f"{name}, to {self._fleet.threads[name]}"
        return None

    def add_or_remove_instance(self):
        fleet = self._fleet
        if EXTRA not in fleet.impaired and EXTRA not in fleet.instances:
            fleet.threads[EXTRA] = 1
            fleet.start(EXTRA)
            return f"{EXTRA}, added"
        return self._stop(self._spare_victim([EXTRA]), signal.SIGINT, lambda: None)

    def terminate(self):
        """With standbys, it hits an instance that runs a task whose standby is warm."""
        copies = [copy for report in self._reports.values() for copy in report["copies"]]
        warm = {copy["id"] for copy in copies if copy["role"] == "standby" and copy["warm"]}
        names = {
            thread.instance
            for thread, report in self._reports.items()
            if any(task["id"] in warm or not self._standbys for task in report["tasks"])
        }
        name = self._spare_victim(names - {*HANDING_OVER})
        return self._stop(name, signal.SIGTERM, lambda: self._fleet.start(name))

    def terminate_with_hand_over(self):
        names = {thread.instance for thread, report in self._reports.items() if report["tasks"]}
        name = self._spare_victim(names & {*HANDING_OVER})
        return self._stop(name, signal.SIGTERM, lambda: self._fleet.start(name))

    def freeze_instance(self):
        name = self._spare_victim()
        return name and self._freeze(name, self._fleet.pids(name), self._until_dropped(name))

    def freeze_briefly(self):
        name = self._spare_victim()
        return name and self._freeze(name, self._fleet.pids(name), self._pause(self._failover_s))

    def cut_off_instance(self):
        name = self._spare_victim()
        return name and self._cut_off(name, self._until_dropped(name))

    def cut_off_briefly(self):
        name = self._spare_victim()
        return name and self._cut_off(name, self._pause(self._failover_s))

    def kill_broker(self):
        return self._kill_brokers(1)

    def kill_most_brokers(self):
        """That leaves no controller, and too few replicas for any write."""
        return self._kill_brokers(2)

    def crash_database(self):
        if self._database_is_down:
            return None
        pause = self._pause(3)

        def restart():
            pause()
            self._postgres.start()
            self._note("(the database is back)")
            self._database_is_down = False

        self._database_is_down = True
        self._postgres.stop(crash=True)
        self._undoing.append(self._background.submit(restart))
        return "PostgreSQL"

    def widen_input(self):
        if self.brokers_are_down:
            return None
        name = self._pick(["orders", "payments", "users"])
        return f"{name}, to {self._orders.widen(name)} partitions"

    def more_partitions(self):
        """From the most that there are to choose, they go down, as they go up from the fewest."""
        return self.resizes.begin(operator.gt) or self.resizes.begin()

    def fewer_partitions(self):
        return self.resizes.begin(operator.lt) or self.resizes.begin()

    def call_off_resize(self):
        return self.resizes.begin(stage="copy", strike=self.resizes.call_off)

    def _in_a_resize(self, action, stage):
        return self.resizes.begin(stage=stage, strike=partial(self._strike, action))

    def _in_a_move(self, action, role):
        if (move := self._pick(moves(self._reports))) is None:
            return None
        if role == "planner":
            # Asking a group whose coordinator is away takes longer than the move.
            thread = None if self.brokers_are_down else self._fleet.planner()
        else:
            thread = getattr(move, role)
        hit = thread in self._reports and self._strike(action, thread)
        return hit and f"{thread}, as {move.task} moves from {move.source} to {move.target}"

    def _strike(self, action, thread):
        name = thread.instance
        if action != "kill" and not self._can_spare_one():
            return None
        if action == "kill":
            hit = self._kill(thread)
        elif action == "freeze":
            pid = self._fleet.thread_pids(name).get(thread.number)
            hit = pid and self._freeze(name, [pid], self._until_dropped(thread))
        else:
            hit = self._cut_off(name, self._until_dropped(name))
        return hit and thread

    def _attempt(self, kind):
        if kind in IN_A_RESIZE:
            hit = self._in_a_resize(*IN_A_RESIZE[kind])
        else:
            hit = self._in_a_move(*IN_A_MOVE[kind]) if kind in IN_A_MOVE else getattr(self, kind)()
        if hit:
            self._note(f"{kind}: {hit}")
        return hit

    def _provoke_move(self):
        """Other faults cause most moves. This is for when none is left in the deck, and is not counted."""
        is_due = time.monotonic() > self._changed_threads_at + _MOVE_SHOWS_WITHIN_S
        if is_due and not moves(self._reports) and (hit := self.change_threads()):
            self._note(f"(to cause a move, change threads: {hit})")

    def _pick(self, choices):
        return self._random.choice(sorted(choices)) if choices else None

    def _working(self):
        """A fault would be wasted on an instance that has not opened any store."""
        return {thread.instance for thread, report in self._reports.items() if _has_state(report)}

    def _can_spare_one(self):
        return len(self._fleet.available()) > 1

    def _spare_victim(self, among=None):
        """For a fault that lasts. Another instance stays free to take its tasks."""
        names = self._working() if among is None else self._working() & {*among}
        return self._pick(names) if self._can_spare_one() else None

    def _kill(self, thread):
        if thread and (pid := self._fleet.thread_pids(thread.instance).get(thread.number)):
            send([pid], signal.SIGKILL)
            return thread
        return None

    def _restart(self, meanwhile):
        if name := self._pick(self._working()):
            self._fleet.kill(name)
            meanwhile(name)
            self._fleet.start(name)
        return name

    def _stop(self, name, how, then):
        def until_exit():
            self._wait(f"{name} to exit on {how.name}", lambda: not instance.server.running)
            instance.kill()

        if name:
            instance = self._fleet.instances.pop(name)
            send([instance.server.pid], how)
            self._undo(name, until_exit, then)
        return name

    def _freeze(self, name, pids, until):
        send(pids, signal.SIGSTOP)
        self._undo(name, until, lambda: send(pids, signal.SIGCONT))
        return name

    def _cut_off(self, name, until):
        self._kafka.cut(name)
        self._undo(name, until, lambda: self._kafka.mend(name))
        return name

    def _kill_brokers(self, count):
        if self.brokers_are_down:
            return None
        brokers, pause = self._random.sample(range(self._kafka.brokers), count), self._pause(3)

        def restart():
            pause()
            self._kafka.start_broker(*brokers)
            self._note(f"(brokers {brokers} are back)")
            self._wait("every replica to be in sync", self._kafka.replicas_are_in_sync)
            self.brokers_are_down = False

        self.brokers_are_down = True
        for broker in brokers:
            self._kafka.kill_broker(broker)
        self._undoing.append(self._background.submit(restart))
        return brokers

    def _undo(self, name, until, undo):
        def run():
            try:
                until()
            finally:
                undo()
            self._note(f"(the fault on {name} is over)")
            self._fleet.impaired.remove(name)

        self._fleet.impaired.add(name)
        self._undoing.append(self._background.submit(run))

    def _pause(self, longest_s):
        seconds = self._random.uniform(0.2, longest_s)
        return lambda: self._closing.wait(seconds)

    def _until_dropped(self, victim):
        """A little longer, so that a thread or instance comes back before, during or after the takeover."""
        pause = self._pause(1.5)

        def is_dropped():
            members = self._fleet.app.members()
            if isinstance(victim, Thread):
                return str(victim) not in members
            return not any(member.startswith(f"{victim}-") for member in members)

        def wait():
            self._wait(f"the group to drop {victim}", is_dropped)
            pause()

        return wait

    def _wait(self, description, condition):
        wait_for(description, lambda: self._closing.is_set() or condition(), PATIENCE_S, longest_pause=0.25)


def _has_state(report):
    return bool(report["tasks"] or report["copies"])
