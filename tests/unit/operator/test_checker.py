import asyncio
from contextlib import aclosing

from headrace.model.app import StreamApp
from headrace_operator.checker import Checker
from tests.samples import LARGE_WHEN_COMPILED, SLOW_TO_COMPILE, manifest


def resource(expression="value", code=None):
    app = manifest([{"stream": {"topic": "in"}}, {"filter": expression}], code=code)
    return app | {"metadata": {"namespace": "apps", "name": "app"}}


def test_code_that_overwhelms_the_compiler_is_refused_and_the_next_apps_are_checked():
    async def check_all(*resources):
        async with aclosing(Checker(cpu_seconds=0.5)) as checker:
            return await asyncio.gather(*map(checker.check, resources))

    slow, large, misspelt, good = asyncio.run(
        check_all(
            resource(code=SLOW_TO_COMPILE), resource(code=LARGE_WHEN_COMPILED), resource("vlaue"), resource()
        )
    )
    assert "cannot be compiled in 0.5 s of CPU time" in slow.message
    assert slow.reason == large.reason == "InvalidTopology"
    assert misspelt.message.startswith("step 2 (filter): unknown name 'vlaue'")
    assert isinstance(good, StreamApp)
