"""Times the operator on the most costly manifests that its limits admit. Run from the repository's root."""

import asyncio
import time
from contextlib import aclosing

from headrace.model.report import Problem
from headrace_operator.checker import Checker
from headrace_operator.observed import Observed
from tests.samples import LARGE_WHEN_COMPILED, SLOW_TO_COMPILE
from tests.unit.operator.builders import new_app, planned

STREAM = {"stream": {"topic": "in"}}
TABLE = {"name": "t", "table": {"topic": "in", "store": "t"}}
ENV = [{"name": f"v{number}"} for number in range(9900)]
SPECS = {
    "499 foreign-key joins": {
        "topology": [
            TABLE,
            *({"join": {"with": "t", "store": f"s{n}", "foreignKey": "value"}} for n in range(499)),
        ]
    },
    "17,000 expressions": {"topology": [STREAM, {"select": {str(number): "1" for number in range(17_000)}}]},
    "The longest code": {"code": "a," * 131_000},
    "Code that takes seconds to compile": {"code": SLOW_TO_COMPILE},
    "Code that takes gigabytes to compile": {"code": LARGE_WHEN_COMPILED},
    "A pod template of 20,000 values": {
        "podTemplate": {"spec": {"containers": [{"name": "headrace", "env": ENV}]}}
    },
}


async def main():
    ordinary = new_app().resource
    async with aclosing(Checker()) as checker:
        # The first check also starts the process.
        await checker.check(ordinary)
        for name, spec in SPECS.items():
            resource = ordinary | {"spec": ordinary["spec"] | spec}
            started = time.perf_counter()
            app = await checker.check(resource)
            checked = time.perf_counter()
            planned(Observed(resource, app))
            planning = time.perf_counter() - checked
            verdict = ", refused" if isinstance(app, Problem) else ""
            print(f"| {name} | {checked - started:.1f} s{verdict} | {planning * 1000:.0f} ms |", flush=True)
            await checker.check(ordinary)


if __name__ == "__main__":
    asyncio.run(main())
