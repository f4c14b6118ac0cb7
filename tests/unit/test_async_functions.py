"""No step awaits, so an async function is refused before it can pass for a result."""

import functools

import pytest

from headrace import Field, HeadraceError, Processor, Serde, Topology, WithContext
from headrace._compile.yaml.check import check_app
from headrace._compile.yaml.loading import load_plan
from headrace.model.manifest import parse_app
from headrace.testing import TestDriver
from tests.samples import manifest
from tests.unit.embedded import driver_for

CODE = """
import asyncio
from asyncio import sleep

async def check(value):
    return value > 1

async def wrapped(value):
    return value > 1

wrapped = (lambda inner: lambda value: asyncio.run(inner(value)))(wrapped)

class Client:
    async def get(self, value): ...

class Slow:
    async def process(self, record): ...

client = Client()

def hidden(value):
    return check(value)
"""


async def check(*_):
    return False


async def items(*_):
    yield 1


class Checker:
    async def __call__(self, *_):
        return False


class Slow(Processor):
    async def process(self, record):
        pass


class Timed(Processor):
    def init(self, context):
        context.schedule("1s", check)

    def process(self, record):
        pass


VERBS = {
    "filter": lambda stream, function: stream.filter(function),
    "with context": lambda stream, function: stream.peek(WithContext(function)),
    "flat_map_values": lambda stream, function: stream.flat_map_values(function),
    "select": lambda stream, function: stream.select(it=function),
    "group_by": lambda stream, function: stream.group_by(function),
    "reduce": lambda stream, function: stream.group_by_key().reduce(function, store="s"),
    "field": lambda stream, function: stream.group_by_key().aggregate(
        store="s", fields={"n": Field.sum(function)}
    ),
    "group state": lambda stream, function: stream.group_by_key().map_groups_with_state(function, store="s"),
    "table": lambda stream, function: stream.to_table(store="s").filter(function),
    "process": lambda stream, function: stream.process(function),
}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    "function", [check, items, Checker(), Checker().__call__, functools.partial(Checker())]
)
def test_the_builder_refuses_it(verb, function):
    with pytest.raises(HeadraceError, match=r"step \d.* is async.*mapAsync"):
        VERBS[verb](Topology().stream("in"), function)


def test_the_builder_refuses_a_processor_with_an_async_method():
    with pytest.raises(HeadraceError, match=r"Slow\.process is async.*mapAsync"):
        Topology().stream("in").process(Slow)


@pytest.mark.parametrize(
    "finish",
    [
        lambda stream: stream.process(lambda: Slow()),
        lambda stream: stream.process(Timed),
        lambda stream: stream.to("out", value=Serde("mine", check, check)),
    ],
)
def test_what_only_a_start_can_show_is_refused_then(finish):
    topology = Topology()
    finish(topology.stream("in"))
    with pytest.raises(HeadraceError, match="mapAsync"):
        TestDriver(topology)


@pytest.mark.parametrize(
    "step",
    [
        "filter: check(value)",
        "filter: not bool(check(value))",
        "select: {ok: check(value)}",
        "flatMapValues: 'map(check, value)'",
        "groupBy: key, mapGroupsWithState: {function: check, store: s}",
    ],
)
def test_validating_a_manifest_refuses_it_without_running_the_code(step):
    with pytest.raises(HeadraceError, match=r"check is async.*mapAsync"):
        check_app(parse_app(manifest(f"[stream: {{topic: in}}, {step}]", code=CODE + "1 / 0")))


@pytest.mark.parametrize(
    "step", ["peek: sleep(1)", "filter: client.get(value)", "process: {processor: Slow}"]
)
def test_loading_a_manifest_refuses_what_only_its_code_can_show(step):
    with pytest.raises(HeadraceError, match=r"step 2 .* is async.*mapAsync"):
        load_plan(parse_app(manifest(f"[stream: {{topic: in}}, {step}]", code=CODE)))


def test_a_plain_function_that_returns_a_coroutine_fails_its_record():
    with (
        driver_for("[stream: {topic: in}, filter: hidden(value), to: {topic: out}]", code=CODE) as driver,
        pytest.raises(HeadraceError, match=r"step 2 .*check is async.*mapAsync"),
    ):
        driver.pipe("in", "k", 1)


@pytest.mark.parametrize(
    "test", ["asyncio.run(check(value))", "wrapped(value)", "all(check > 1 for check in [value])"]
)
def test_code_that_runs_it_itself_works(test):
    with driver_for(f"[stream: {{topic: in}}, filter: '{test}', to: {{topic: out}}]", code=CODE) as driver:
        driver.pipe_all("in", [("a", 1), ("b", 2)])
        assert driver.read_table("out") == {"b": 2}
