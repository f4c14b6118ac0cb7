"""Starts the console on a cluster, on URLs or on a run on files, and serves it until Ctrl-C."""

import contextlib
import os
import re
import sys
import threading
import webbrowser
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from headrace._cli.files.runs import FileRun
from headrace._cli.inspecting.tokens import TOKEN_VARIABLE, token_if_any
from headrace._cli.ui.cluster.api import connected
from headrace._cli.ui.cluster.fleet import Cluster, context_and_namespace
from headrace._cli.ui.reading.source import Source
from headrace._cli.ui.reading.urls import Urls
from headrace._cli.ui.server import ConsoleServer
from headrace._errors import HeadraceError
from headrace.model.app import StreamApp

Opened = tuple[Source, str | None]
"""With the id of the app to open at."""


@contextlib.contextmanager
def at_urls(urls: list[str]) -> Iterator[Opened]:
    for url in urls:
        _check_url(url)
    yield from _opened(Urls(urls, token_if_any(None)))


@contextlib.contextmanager
def on_files(app: StreamApp, files: FileRun) -> Iterator[Opened]:
    from headrace._cli.files.served import serve_run

    with serve_run(app, files) as (url, token):
        yield from _opened(Urls([url], token, f"{app.metadata.name}, on files"))


@contextlib.contextmanager
def in_cluster(name: str | None, namespace: str | None, context: str | None) -> Iterator[Opened]:
    if namespace and not re.fullmatch("[a-z0-9-]+", namespace):
        raise HeadraceError(f"{namespace!r} is not the name of a namespace")
    token = token_if_any(None)
    if token and not token.strip().isprintable():
        raise HeadraceError(f"{TOKEN_VARIABLE} must be one line of text")
    context, own_namespace = context_and_namespace(context)
    with (
        connected(context) as api,
        contextlib.closing(Cluster(api, context, own_namespace, namespace)) as cluster,
        _stopping() as stopped,
    ):
        first = cluster.choose(name.removeprefix("streamapp/"), token) if name else None
        cluster.start(stopped)
        yield cluster, first


def serve(opening: contextlib.AbstractContextManager[Opened], port: int, opens_browser: bool) -> None:
    # What user code prints in a run on files must not mix with the address.
    output = sys.stdout
    with (
        contextlib.suppress(KeyboardInterrupt),
        contextlib.redirect_stdout(sys.stderr),
        opening as (source, first),
        ConsoleServer(source, port) as server,
    ):
        view = f"#/app/{quote(first, '')}" if first else ""
        print(server.address(server.keys.printed) + view, file=output, flush=True)
        print("The console is at this address until you press Ctrl-C.", file=sys.stderr)
        if opens_browser and _has_screen():
            address = server.address(server.keys.for_one_use) + view
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


def _opened(source: Urls) -> Iterator[Opened]:
    source.read()
    apps = source.fleet().apps
    with _stopping() as stopped:
        source.start(stopped)
        # An instance that has not answered yet stands under its URL, which is not its app's lasting id.
        yield source, apps[0].id if len(apps) == 1 and apps[0].health != "unreachable" else None


@contextlib.contextmanager
def _stopping() -> Iterator[threading.Event]:
    stopped = threading.Event()
    try:
        yield stopped
    finally:
        stopped.set()


def _check_url(url: str) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and not (parts.username or parts.query or parts.fragment):
            return
    raise HeadraceError("an instance's URL is like http://localhost:8080, with no login or parameters")


def _has_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
