"""Faults whose effect is measured. Each starts from a settled app, so that no other fault blurs it."""

import time

from tests.chaos.fleet import send
from tests.harness.waiting import wait_for


class Probes:
    def __init__(self, fleet, watch, random):
        self.crash_recovery_s, self.handover_s, self.moved_by_restart = [], [], []
        self._fleet, self._watch, self._random = fleet, watch, random

    def crash_thread(self):
        name = self._random.choice(sorted(self._fleet.instances))
        self.crash_recovery_s.append(self._time_new_output(name, 0, send))

    def retire_thread(self):
        fleet = self._fleet
        name = max(sorted(fleet.instances), key=fleet.threads.get)
        if fleet.threads[name] == 1:
            fleet.set_threads(name, 2)
            fleet.settle()
        self.handover_s.append(self._time_new_output(name, 1, lambda _: fleet.set_threads(name, 1)))

    def restart_instance(self):
        fleet = self._fleet
        name = self._random.choice(sorted(fleet.instances))
        before = fleet.app.assignment()
        fleet.instances.pop(name).stop()
        fleet.start(name)
        fleet.settle()
        after = fleet.app.assignment()
        moved = sum(len(slots - after.get(member, set())) for member, slots in before.items())
        self.moved_by_restart.append(moved * self._fleet.tasks_per_slot)

    def _time_new_output(self, name, thread, act):
        """Until a read_committed reader has output for all of the thread's slots from another process."""
        pid, owners = self._fleet.thread_pids(name)[thread], self._watch.owners
        slots = self._fleet.app.assignment()[f"{name}-{thread}"]
        wait_for("output from the thread", lambda: all(owners[slot][0] == pid for slot in slots))
        started = time.monotonic()
        act(pid)
        wait_for("output from its successors", lambda: all(owners[slot][0] != pid for slot in slots), 120)
        return max(owners[slot][1] for slot in slots) - started
