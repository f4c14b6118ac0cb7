"""The process that checks topologies. It answers each StreamApp, a line of JSON, with a line of JSON."""

import json
import resource
import signal
import sys

import msgspec

from headrace._compile.evolution.signing import signatures
from headrace._compile.yaml.check import check_app
from headrace._errors import InvalidSpecError
from headrace.model.app import StreamApp
from headrace.model.manifest import parse_app
from headrace.model.report import Problem
from headrace.model.signatures import Signature
from headrace_operator.kinds import Json

MEMORY_BYTES = 256 << 20

Answer = Problem | list[Signature] | None
"""What is wrong with an app, or else what it stores. None for an entrypoint."""


def parsed_app(resource: Json) -> StreamApp | Problem:
    try:
        return parse_app({field: resource.get(field) for field in ("apiVersion", "kind", "metadata", "spec")})
    except InvalidSpecError as error:
        return Problem(error.reason, str(error))


def answer_to(resource: Json) -> Answer:
    if isinstance(app := parsed_app(resource), Problem):
        return app
    try:
        plan = check_app(app)
    except InvalidSpecError as error:
        return Problem(error.reason, str(error))
    return None if plan is None else signatures(plan)


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # Ctrl-C is for the operator, whose end closes this process's input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        # SIGPROF has no handler, so it ends the process even inside the compiler.
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
        answer = answer_to(json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
