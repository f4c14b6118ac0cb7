"""The process that checks topologies. It answers each StreamApp, a line of JSON, with a Problem or null."""

import json
import resource
import signal
import sys

import msgspec

from headrace._errors import InvalidSpecError
from headrace._spec.app import StreamApp
from headrace._spec.manifest import parse_app
from headrace._spec.report import Problem
from headrace._topology.check import check_app
from headrace_operator.kinds import Json

MEMORY_BYTES = 256 << 20


def parsed_app(resource: Json) -> StreamApp | Problem:
    try:
        return parse_app({field: resource[field] for field in ("apiVersion", "kind", "metadata", "spec")})
    except InvalidSpecError as error:
        return Problem(error.reason, str(error))


def checked_app(resource: Json) -> StreamApp | Problem:
    app = parsed_app(resource)
    try:
        if isinstance(app, StreamApp):
            check_app(app)
    except InvalidSpecError as error:
        return Problem(error.reason, str(error))
    return app


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # Ctrl-C is for the operator, whose end closes this process's input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        # SIGPROF has no handler, so it ends the process even inside the compiler.
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
        outcome = checked_app(json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(
            msgspec.json.encode(outcome if isinstance(outcome, Problem) else None) + b"\n"
        )
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
