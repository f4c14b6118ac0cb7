"""The faults of a burst. They overlap, and those that last are undone when the burst ends."""

import signal
import time
from collections import Counter

from tests.chaos.fleet import NAMES, RELAYED, send
from tests.harness.waiting import wait_for

EXTRA = "pod-3"


class Faults:
    def __init__(self, fleet, random):
        self.done = Counter()
        self._fleet, self._kafka, self._random = fleet, fleet.app.kafka, random
        self._frozen = self._dead_broker = None
        self._is_cut = False

    def inject(self, kind):
        """Count a fault only if it could be done just now."""
        if getattr(self, kind)() is not False:
            self.done[kind] += 1
            print(f"{time.strftime('%H:%M:%S')} {kind}", flush=True)

    def heal(self):
        fleet = self._fleet
        dead = [name for name in NAMES if name not in fleet.instances]
        # Each must come back to find that its tasks have really moved.
        for name in filter(None, [self._frozen, RELAYED if self._is_cut else None, *dead]):
            wait_for(f"the group to evict {name}", lambda n=name: self._is_evicted(n), timeout=120)
        if self._frozen:
            fleet.signal(self._frozen, signal.SIGCONT)
        self._kafka.mend()
        if self._dead_broker is not None:
            self._kafka.start_broker(self._dead_broker)
            wait_for("every replica to be in sync", self._replicas_in_sync, timeout=180)
        self._frozen, self._dead_broker, self._is_cut = None, None, False
        for name in dead:
            fleet.start(name)

    def kill_thread(self):
        pids = list(self._fleet.thread_pids(self._victim()).values())
        return send(self._random.choice(pids)) if pids else False

    def kill_instance(self):
        self._restart(lambda name: None)

    def kill_instance_for_good(self):
        """It stays away until the burst ends."""
        if len(self._candidates()) < 2:
            return False
        return self._fleet.kill(self._victim())

    def wipe_state(self):
        self._restart(self._fleet.wipe)

    def wipe_state_and_add_thread(self):
        """The new thread takes tasks that are still restoring."""
        name = self._restart(self._fleet.wipe)
        instance = self._fleet.instances[name]
        instance.wait_until("its first thread", lambda: instance.status()["threads"])
        self._fleet.set_threads(name, 3 - self._fleet.threads[name])

    def corrupt_state(self):
        def corrupt(name):
            files = [
                file
                for file in self._fleet.state_dir(name).rglob("*")
                if file.is_file() and file.stat().st_size
            ]
            for file in self._random.sample(sorted(files), len(files) // 3):
                with file.open("r+b") as content:
                    content.seek(self._random.randrange(file.stat().st_size))
                    content.truncate() if self._random.random() < 0.3 else content.write(
                        self._random.randbytes(64)
                    )

        self._restart(corrupt)

    def change_threads(self):
        name = self._victim()
        self._fleet.set_threads(name, 3 - self._fleet.threads[name])

    def add_or_remove_instance(self):
        if EXTRA not in self._fleet.instances:
            self._fleet.threads[EXTRA] = 1
            return self._fleet.start(EXTRA)
        if self._frozen == EXTRA or len(self._candidates()) < 2:
            return False
        instance = self._fleet.instances.pop(EXTRA)
        # Until the supervisor runs, SIGINT is ignored if the chaos run is itself a background job.
        instance.wait_until("its first thread", lambda: "started as process" in instance.log())
        return instance.stop(signal.SIGINT)

    def freeze_instance(self):
        if self._frozen or len(self._candidates()) < 2:
            return False
        self._frozen = self._victim()
        return self._fleet.signal(self._frozen, signal.SIGSTOP)

    def cut_off_instance(self):
        if self._is_cut or RELAYED not in self._candidates() or len(self._candidates()) < 2:
            return False
        self._is_cut = True
        return self._kafka.cut()

    def kill_broker(self):
        if self._dead_broker is not None:
            return False
        self._dead_broker = self._random.randrange(self._kafka.brokers)
        return self._kafka.kill_broker(self._dead_broker)

    def _candidates(self):
        return sorted(self._fleet.instances.keys() - {self._frozen, RELAYED if self._is_cut else None})

    def _victim(self):
        return self._random.choice(self._candidates())

    def _restart(self, meanwhile):
        name = self._victim()
        self._fleet.kill(name)
        meanwhile(name)
        self._fleet.start(name)
        return name

    def _is_evicted(self, name):
        return not any(member.startswith(name) for member in self._fleet.app.assignment())

    def _replicas_in_sync(self):
        topics = self._kafka.admin.list_topics(timeout=10).topics.values()
        return all(
            len(part.isrs) == len(part.replicas) for topic in topics for part in topic.partitions.values()
        )


# How often each is drawn.
WEIGHTS = {
    "kill_thread": 5,
    "kill_instance": 2,
    "kill_instance_for_good": 1,
    "wipe_state": 1,
    "wipe_state_and_add_thread": 1,
    "corrupt_state": 2,
    "change_threads": 4,
    "add_or_remove_instance": 2,
    "freeze_instance": 1,
    "cut_off_instance": 1,
    "kill_broker": 1,
}
