"""One app under constant input, from its start through its faults to the verdict on its output."""

import contextlib
import json
import random
import shutil
import signal
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from tests.chaos import checker, traffic
from tests.chaos.deck import Deck
from tests.chaos.faults import PATIENCE_S, Faults
from tests.chaos.fleet import NAMES, Fleet, send
from tests.chaos.targets import Targets
from tests.harness.waiting import wait_for
from tests.kafka.apps import App

MANIFEST = Path(__file__).with_name("streamapp.yaml")
_COMMIT_MS = 500
_FAULTS_PER_RECOVERY = 50
_MOST_AT_ONCE = 4
_RESIZE_PATIENCE_S = 300
_LULL_S = 10


@dataclass(frozen=True)
class Settings:
    seed: int = 1
    standbys: int = 0
    state_mb: int = 100
    failover_s: int = 4
    guarantee: str = "exactly_once_v2"


class Trial:
    """Its directory gets each instance's log and files, the brokers' logs, and the faults in `faults.log`."""

    def __init__(self, kafka, servers, directory, settings, names=NAMES):
        self.done = Counter()
        self.waits_for_output_s, self.recoveries_s = [], []
        self.volleys_with_repartitioned_output = 0
        self._settings, self._names, self._random = settings, names, random.Random(settings.seed)
        self.app, spec = App(kafka, directory), yaml.safe_load(MANIFEST.read_text())["spec"]
        self._targets = Targets(*servers, self.app.id)
        self.app.define(
            **spec | {"topology": self._targets.fill_in(spec["topology"])},
            commitInterval=f"{_COMMIT_MS}ms",
            # Short, so that a task comes back to old files at some times and to none at others.
            stateCleanupDelay="10s",
            failoverTimeout=f"{settings.failover_s}s",
            standbys=settings.standbys,
            processingGuarantee=settings.guarantee,
        )
        self.fleet = Fleet(self.app)
        self._rows = settings.state_mb * 1_000_000 // traffic.ROW_BYTES
        self.orders = traffic.Orders(self.app, self._rows, settings.seed)
        self._faults = Faults(
            self.fleet,
            self.orders,
            self._targets.postgres,
            self._random,
            settings.failover_s,
            settings.standbys,
            self._note,
        )
        self.resizes = self._faults.resizes

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            cleanup.push(self._close)
            self._note("(writing the tables)")
            traffic.create_topics(self.app, self._rows, self._settings.seed)
            self._note("(starting the app)")
            for name in self._names:
                self.fleet.start(name)
            self._watch = cleanup.enter_context(traffic.OutputWatch(self.app))
            cleanup.enter_context(self.orders)
            self.recover()
            self.recoveries_s.clear()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.__exit__(*exception)

    def inject(self, shares, count, most_at_once=_MOST_AT_ONCE):
        """Faults come in volleys. After each, the app must commit a result of input that came later."""
        deck, recovered_at = Deck(shares, count, self._random), 0
        while deck.cards:
            # Faults go on while a broker starts, which takes as long as many of them.
            if self.done.total() >= recovered_at + _FAULTS_PER_RECOVERY and not self._faults.brokers_are_down:
                self.recover()
                recovered_at = self.done.total()
            self._volley(deck, self._random.randint(1, most_at_once))
            repartitioned = sum(self._watch.repartitioned)
            self._wait_for_new_output()
            self.volleys_with_repartitioned_output += sum(self._watch.repartitioned) > repartitioned
            self._let_a_resize_advance()
        self.recover()

    def recover(self):
        """When the faults are over, the app must settle, and bring all of its output up to date."""
        self._wait("the faults to be over", self._faults.are_over)
        self._wait("the resize to end", self.resizes.are_over, _RESIZE_PATIENCE_S)
        started, latest, watch = time.monotonic(), self.orders.latest, self._watch
        self._wait("new output in every partition", lambda: min(watch.direct + watch.repartitioned) > latest)
        self._note("(all output is up to date)")
        self._wait("the app to settle", self._is_settled)
        self.recoveries_s.append(time.monotonic() - started)
        self._note("(settled)")

    def finish(self, skipped=frozenset()):
        """Return the facts expected and those written. Those of the `skipped` orders are not waited for."""
        self.orders.finish()
        expected = checker.expected_facts(traffic.reader(self.app, traffic.INPUTS))
        instances = list(self.fleet.instances.values())
        # Not each instance by itself, since one whose thread rests has no task.
        wait_for("no lag", lambda: {task["lag"] for each in instances for task in each.tasks()} == {0})

        def is_complete():
            missing = expected - self._written_facts()
            return all(number in skipped for _, number, *_ in missing)

        # If the output never becomes complete, the comparison says what is missing.
        with contextlib.suppress(AssertionError):
            wait_for("all of the output", is_complete)
        # A last commit could still bring a duplicate.
        send([instance.server.pid for instance in instances], signal.SIGTERM)
        wait_for("every instance to exit", lambda: not any(each.server.running for each in instances))
        written = self._written_facts()
        with (self.app.directory / "wrong-facts.log").open("w") as log:
            for word, facts in (("missing", expected - written), ("surplus", written - expected)):
                log.writelines(f"{word} {count} of {fact}\n" for fact, count in facts.items())
        self._note("(checked)")
        return expected, written

    def _volley(self, deck, most):
        """Only its first fault is waited for."""
        inject = partial(self._faults.inject, deck)
        for number in range(min(most, len(deck.cards))):
            # The pause is part of the fault: it decides which part of a commit is hit.
            time.sleep(self._random.uniform(0.05, _COMMIT_MS / 2000))
            kind = inject() if number else self._wait("a chance for a fault", inject, _RESIZE_PATIENCE_S)
            if kind is None:
                return
            self.done[kind] += 1

    def _let_a_resize_advance(self):
        """Faults with no pause would keep it from its later stages, and so never meet those."""
        resizes, until = self.resizes, time.monotonic() + _LULL_S
        stages = resizes.stages()
        self._wait(
            "a lull to end",
            lambda: time.monotonic() >= until or resizes.are_over() or resizes.stages() - stages,
        )

    def _written_facts(self):
        topics, sinks = traffic.reader(self.app, traffic.OUTPUTS), self._targets.read()
        return checker.written_facts(lambda name: sinks.get(name, topics(name)))

    def _is_settled(self):
        """The wanted threads, and no others, run each task once. Nothing moves, and all standbys are warm."""
        reports = self.fleet.reports()
        running = [task for r in reports.values() for task in r["tasks"] if task["state"] == "running"]
        tasks, totals = [task["id"] for task in running], {r["totalTasks"] for r in reports.values()} - {None}
        copies = [copy for report in reports.values() for copy in report["copies"]]
        assert reports.keys() == self.fleet.wanted_threads(), f"these threads run: {[*map(str, reports)]}"
        assert {len(tasks)} == {len({*tasks})} == totals, f"of {totals} tasks, these run: {tasks}"
        healthy = {thread: report for thread, report in reports.items() if not _is_resting(report)}
        for thread, report in healthy.items():
            facts = report["state"], report["problem"], report["movingSlots"], report["resize"]
            assert facts == ("running", None, 0, None), f"the state, problem and moves of {thread}: {facts}"
        standbys = min(self._settings.standbys, len({thread.instance for thread in healthy}) - 1)
        warm = [copy for copy in copies if copy["role"] == "standby" and copy["warm"]]
        wanted = sum(task["hasStores"] for task in running) * standbys
        assert len(copies) == len(warm) >= wanted, f"the copies are {copies}"
        return {*self.app.members()} == {*map(str, reports)}

    def _wait_for_new_output(self):
        started, latest = time.monotonic(), self.orders.latest
        self._wait("any output of input that followed the fault", lambda: max(self._watch.direct) > latest)
        self.waits_for_output_s.append(time.monotonic() - started)
        self._note("(new output)")

    def _wait(self, description, condition, patience_s=PATIENCE_S):
        def holds():
            self._faults.are_over()
            self.fleet.ensure_running()
            self.resizes.tend()
            return condition()

        return wait_for(description, holds, patience_s, longest_pause=0.15)

    def _note(self, text):
        line = f"{time.strftime('%H:%M:%S')} order {self.orders.latest}: {text}"
        print(line, flush=True)
        with (self.app.directory / "faults.log").open("a") as log:
            print(line, file=log)

    def _close(self, failure, *_):
        directory = self.app.directory
        try:
            if failure:
                reports = {str(thread): report for thread, report in self.fleet.reports().items()}
                (directory / "last-status.json").write_text(json.dumps(reports, indent=2))
                print(f"The logs are in {directory}")
        finally:
            self._faults.close()
            for instance in self.app.instances:
                instance.kill()
            for log in self.app.kafka.directory.glob("*.log*"):
                shutil.copy(log, directory)


def _is_resting(report):
    """A thread that was killed several times in a row is meant to leave its tasks to others for a while."""
    return not report["tasks"] and (report["problem"] or {}).get("reason") == "ThreadCrashed"
