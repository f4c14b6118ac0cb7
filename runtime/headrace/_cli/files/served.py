"""A run on files that the console can look at, while it lasts and afterwards."""

import contextlib
import secrets
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from itertools import takewhile

from headrace._cli.files.feed import Feed
from headrace._cli.files.runs import FileRun
from headrace._compile.plan.plan import Plan
from headrace._compile.yaml.loading import load_plan
from headrace._errors import HeadraceError, InvalidInputError, ServiceUnavailable
from headrace._instance.http import serve
from headrace._instance.logs import command_log
from headrace._instance.on_files import InstanceOnFiles
from headrace._instance.queries.token import Token
from headrace.model.app import StreamApp
from headrace.model.credentials import Credential

_ATTEND_S = 0.02
# The run may be waiting for standard input, or be in a step that never ends.
_STOP_WITHIN_S = 5


@contextlib.contextmanager
def serve_run(app: StreamApp, files: FileRun) -> Iterator[tuple[str, str]]:
    """Gives the loopback URL of an instance that runs on the files, and its token."""
    plan = load_plan(app).matching(files.topics)
    feed = files.feed(plan)
    # Later faults are the console's to show, but this one would leave it nothing.
    if missing := [file.name for file in feed.files if str(file.path) != "-" and not file.path.exists()]:
        raise InvalidInputError(f"{missing[0]}: No such file or directory")
    started, closing = Future[InstanceOnFiles](), threading.Event()
    arguments = (plan, files, feed, started, closing)
    with contextlib.ExitStack() as stack:
        (run := threading.Thread(target=_run, args=arguments, daemon=True)).start()
        stack.callback(run.join, _STOP_WITHIN_S)
        stack.callback(closing.set)
        instance, secret = started.result(), secrets.token_hex(16)
        kept = stack.enter_context(tempfile.NamedTemporaryFile("w", buffering=1))
        print(secret, file=kept)
        token = Token(Credential(file=kept.name), app.application_id)
        server = stack.enter_context(
            serve("127.0.0.1", 0, app, token, lambda: instance.snapshot, lambda: None)
        )
        stack.callback(server.shutdown)
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}", secret


def _run(
    plan: Plan, files: FileRun, feed: Feed, started: Future[InstanceOnFiles], closing: threading.Event
) -> None:
    try:
        started.set_result(instance := InstanceOnFiles(plan))
    except Exception as error:
        return started.set_exception(error)
    runner = fault = None
    with contextlib.ExitStack() as stack:
        try:
            runner = stack.enter_context(files.opened(plan, feed, lambda _: None))
            wanted = takewhile(lambda _: not closing.is_set(), feed)
            files.drive(runner, feed, instance.watching(runner, wanted))
        except (Exception, ServiceUnavailable) as error:
            fault = error
            command_log.error("%s", error, exc_info=not isinstance(error, HeadraceError))
        stack.callback(instance.close)
        instance.end(runner, fault)
        while not closing.wait(_ATTEND_S):
            instance.attend(runner)
    return None
