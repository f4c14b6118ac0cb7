"""`make chaos`: faults against three instances on three brokers, under constant input."""

import argparse
import contextlib
import json
import random
import shutil
import statistics
import sys
import time
from pathlib import Path

import yaml

from tests.chaos import checker
from tests.chaos.faults import WEIGHTS, Faults
from tests.chaos.fleet import NAMES, Fleet
from tests.chaos.network import CuttableKafka
from tests.chaos.probes import Probes
from tests.chaos.traffic import USERS, Orders, OutputWatch
from tests.harness.waiting import wait_for
from tests.kafka.apps import App
from tests.samples import ROOT

PARTITIONS, SUB_TOPOLOGIES = 8, 2
FAULTS_PER_BURST = 12
SETTINGS = {"commitInterval": "500ms", "stateCleanupDelay": "1m"}
# With slow cores all in use, a restart takes over 10 s. Past the timeout, tasks are meant to move.
FAILOVER = "20s"


def run_chaos(
    kafka, directory, seed, bursts, guarantee="exactly_once_v2", probes_too=True, failover=FAILOVER
):
    """`bursts` is called with the faults done so far, and gives the kinds for the next burst, or none."""
    started, chance = time.monotonic(), random.Random(seed)
    with contextlib.closing(_prepare(kafka, directory, guarantee, failover)) as app:
        fleet = Fleet(app, PARTITIONS, SUB_TOPOLOGIES)
        for name in NAMES:
            fleet.start(name)
        fleet.settle()
        faults = Faults(fleet, chance)
        with OutputWatch(app, PARTITIONS) as watch, Orders(app, PARTITIONS, seed) as orders:
            probes = Probes(fleet, watch, chance)
            while kinds := bursts(faults.done):
                for probe in (
                    probes.crash_thread,
                    probes.retire_thread,
                    probes.restart_instance,
                ) * probes_too:
                    probe()
                    faults.done[probe.__name__] += 1
                    fleet.settle()
                for kind in kinds:
                    # A random pause is part of the fault: it decides what the next one interrupts.
                    time.sleep(chance.uniform(0.1, 1.5))
                    faults.inject(kind)
                faults.heal()
                fleet.settle()
        assert not orders.failures, f"the input was not all written: {orders.failures[0]}"
        verdict = _check(app, fleet)
    return {
        "seed": seed,
        "guarantee": guarantee,
        "seconds": round(time.monotonic() - started),
        "faults": faults.done.total(),
        **verdict,
        **_summary("crash_recovery", probes.crash_recovery_s),
        **_summary("scale_in_handover", probes.handover_s),
        "tasks_moved_by_restart": sum(probes.moved_by_restart),
        "faults_by_kind": dict(sorted(faults.done.items())),
    }


def _prepare(kafka, directory, guarantee, failover):
    spec = yaml.safe_load(Path(__file__).with_name("streamapp.yaml").read_text())["spec"]
    spec |= SETTINGS | {"processingGuarantee": guarantee, "failoverTimeout": failover}
    app = App(kafka, directory).define(**spec)
    app.create_topics(**dict.fromkeys(("orders", "payments", "windows", "timers", "paid"), PARTITIONS))
    kafka.create_topic(app.topic("users"), PARTITIONS, cleanup_policy="compact")
    app.produce("users", [(b"user-%d" % n, b'{"region": %d}' % (n % 7), 1) for n in range(USERS)])
    return app


def _check(app, fleet):
    expected = checker.expected_facts(app.read)
    # If the output never becomes complete, the comparison says what is missing.
    with contextlib.suppress(AssertionError):
        wait_for("all of the output", lambda: not expected - checker.written_facts(app.read), timeout=60)
    for instance in fleet.instances.values():
        instance.wait_until_drained()
    for instance in fleet.instances.values():
        instance.stop()
    return checker.compare(expected, checker.written_facts(app.read))


def _summary(name, seconds):
    if not seconds:
        return {}
    return {f"{name}_s": round(statistics.median(seconds), 2), f"{name}_max_s": round(max(seconds), 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument(
        "--guarantee", default="exactly_once_v2", choices=["exactly_once_v2", "at_least_once"]
    )
    parser.add_argument("--failover", default=FAILOVER, help="Must be longer than a restart takes here.")
    options = parser.parse_args()
    chance, logs = random.Random(options.seed), ROOT / "build/chaos"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)

    def bursts(done):
        if done.total() < options.faults:
            return chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=FAULTS_PER_BURST)
        return []

    with CuttableKafka(brokers=3) as kafka:
        result = run_chaos(kafka, logs, options.seed, bursts, options.guarantee, failover=options.failover)
    report = json.dumps(result, indent=2)
    (ROOT / "build/chaos.json").write_text(report + "\n")
    print(report)
    wrong = result["lost"] or (
        options.guarantee == "exactly_once_v2" and result["duplicated"] + result["unexpected"]
    )
    return 1 if wrong or result["tasks_moved_by_restart"] else 0


if __name__ == "__main__":
    sys.exit(main())
