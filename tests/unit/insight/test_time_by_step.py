"""Whose time a stack takes, and how the sampler adds it up."""

import contextlib
import ctypes
import hashlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace import Topology
from headrace._instance.inspecting.observer import Observer
from headrace._instance.inspecting.sampler import Sampler
from headrace._instance.totals import by_kind
from headrace._verbs.kit.base import StatefulProcessor
from headrace._verbs.windows.hopping import HoppingWindows
from headrace.testing import TestDriver
from tests.unit.embedded import driver_for

CODE = """
import headrace

class Pass(headrace.Processor):
    def init(self, context):
        context.schedule("1s", lambda now: probe("process"), clock="wall_clock")

    def process(self, record):
        self.context.forward(record.key, probe("process", record.value))
        probe("process")
"""
STEPS = """
    - {name: in, stream: {topic: in, timestamp: "probe('in', timestamp)"}}
    - {name: first, filter: "probe('first', True)"}
    - {name: second, flatMapValues: "[probe('second', value) for _ in range(2)]"}
    - {name: third, mapValues: "probe('third', value)"}
    - {name: process, process: {processor: Pass}}
    - {name: out, to: {topic: out}}
    - {from: third, groupBy: key}
    - window: {type: tumbling, size: 1s, grace: 0s}
    - {name: sum, aggregate: {store: sums, init: 0, add: "probe('sum', acc + value)", outputMode: append}}
    - {name: closed, mapValues: "probe('closed', value)"}
    - {name: table, from: in, toTable: {store: table}}
"""


@pytest.mark.parametrize("optimize", [True, False])
def test_every_kind_of_work_is_put_down_to_its_own_step(optimize, monkeypatch):
    found = set()

    def probe(step, result=None):
        found.add((step, steps.id_of(sampler._doing(sys._getframe()))))
        return result

    def probing(owner, method, step_of):
        original = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *given: (probe(step_of(*given)), original(*given))[1])

    with (
        contextlib.closing(Sampler({}, 3600)) as sampler,
        driver_for(STEPS, code=CODE + "probe = None", optimize=optimize) as driver,
    ):
        steps, driver._plan.namespace["probe"] = driver._plan.steps, probe
        probing(StatefulProcessor, "flush", lambda processor: steps.id_of(processor.step))
        probing(HoppingWindows, "catch_up", lambda _: "sum")
        probing(HoppingWindows, "_locate", lambda *_: "sum")
        driver.pipe_all("in", [("k", 1, 0), ("k", 1, 5000)])
        driver.advance_wall_clock("2s")
    assert found == {
        (step, step) for step in ("in", "first", "second", "third", "process", "sum", "closed", "table")
    }


def in_python(value):
    for _ in range(60_000):
        pass
    return value


def in_one_call_that_keeps_the_gil(value):
    sum(range(3_000_000))
    return value


def in_one_call_that_lets_go_of_it(value):
    hashlib.pbkdf2_hmac("sha256", b"", b"", 300_000)
    return value


def asleep(value):
    time.sleep(0.02)
    return value


def seconds_by_step(slow):
    topology = Topology()
    stream = topology.stream("in").map_values(slow).named("slow")
    stream.peek(lambda *_: hashlib.sha256(bytes(4096))).named("yields").to("out")
    with (
        TestDriver(topology) as driver,
        contextlib.closing(Observer(driver._plan, 0, False, {}, 0.01)) as observer,
    ):
        while sum((seconds := by_kind(observer.totals())["step_seconds"]).values()) < 1:
            driver.pipe("in", "k", 1)
    return seconds


@pytest.mark.parametrize(
    "slow", [in_python, in_one_call_that_keeps_the_gil, in_one_call_that_lets_go_of_it, asleep]
)
def test_the_slow_step_gets_the_time_though_another_lets_go_of_the_gil(slow):
    seconds = seconds_by_step(slow)
    assert seconds["slow"] > 0.6 * sum(seconds.values())


def test_waits_between_long_stretches_of_work_get_their_time():
    def work():
        until = time.thread_time() + 0.3
        while time.thread_time() < until:
            in_python(None)

    waited = 0
    with contextlib.closing(
        Sampler({work.__code__: "sending", asleep.__code__: "fetching"}, 0.01)
    ) as sampler:
        for _ in range(3):
            work()
            began = time.monotonic()
            for _ in range(15):
                asleep(None)
            waited += time.monotonic() - began
    assert sampler.seconds["sending"] > 0.6 * 0.9
    assert sampler.seconds["fetching"] > 0.6 * waited


def test_a_native_wait_is_not_cut_short():
    libc = ctypes.CDLL(None)
    with contextlib.closing(Sampler({}, 0.01)) as sampler:
        assert sampler._running is not None
        results = {libc.usleep(in_python(2000)) for _ in range(100)}
    assert results == {0}


def test_outside_the_main_thread_a_python_thread_takes_all_the_samples():
    usual = sys.getswitchinterval()
    with ThreadPoolExecutor(1) as pool:
        seconds = pool.submit(seconds_by_step, asleep).result()
    assert max(seconds, key=seconds.get) == "slow"
    assert sys.getswitchinterval() == usual
