"""Debian's Chromium under Playwright, and pages that fail their test on any error or outside request."""

import contextlib
import os
import re
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, ConsoleMessage, Page, Route, expect, sync_playwright

from tests.harness.cache import cached
from tests.harness.debian import unpack_debian_packages

PATIENCE_MS = 60_000
_PACKAGES = ("chromium", "chromium-common", "fonts-liberation")
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


def why_browser_cannot_run() -> str | None:
    if shutil.which("chromium") or shutil.which("apt-get"):
        return None
    return "the browser tests need `chromium` on PATH, or a Debian-like system to fetch it from"


def _unpack(root: Path) -> None:
    unpack_debian_packages(_PACKAGES, root)
    # A machine with no browser may have no fonts either, and Chromium then draws no text.
    (root / "fonts.conf").write_text(
        f"<fontconfig><dir>{root}/usr/share/fonts</dir><cachedir>{root}/font-cache</cachedir></fontconfig>"
    )


def _program() -> tuple[str, dict[str, str]]:
    """Chromium, and what it needs in its environment."""
    if installed := shutil.which("chromium"):
        return installed, {}
    root = cached("chromium", _PACKAGES, _unpack)
    libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    directories = (f"usr/{libraries}", f"usr/{libraries}/pulseaudio", libraries)
    return str(root / "usr/lib/chromium/chromium"), {
        "LD_LIBRARY_PATH": os.pathsep.join(str(root / directory) for directory in directories),
        "FONTCONFIG_FILE": str(root / "fonts.conf"),
    }


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    program, environment = _program()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=_FLAGS, env={**os.environ, **environment}
        )
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def open_page(browser: Browser, url: str, *, allowed: str | None = None, **options: object) -> Iterator[Page]:
    """A page at `url`, in a profile of its own. `options` are those of Playwright's `new_context`.

    On leaving, it fails if the page has logged an error that does not match the pattern `allowed`, or has
    asked for anything outside the origin of `url`. Such a request is never sent.
    """
    faults: list[str] = []

    def note(message: ConsoleMessage) -> None:
        if message.type == "error" and not (allowed and re.search(allowed, message.text)):
            faults.append(f"{message.text} ({message.location['url']})")

    def refuse(route: Route) -> None:
        faults.append(f"A request left the origin: {route.request.url}")
        route.abort()

    origin = "{0.scheme}://{0.netloc}/".format(urlsplit(url))
    context = browser.new_context(**{"viewport": {"width": 1360, "height": 900}, **options})
    with contextlib.closing(context):
        context.set_default_timeout(PATIENCE_MS)
        context.route(re.compile(f"^(?!{re.escape(origin)})"), refuse)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.goto(url)
        try:
            yield page
        except Exception as error:
            error.add_note(f"The page's faults: {faults}")
            with contextlib.suppress(Exception):
                error.add_note(f"{page.url} shows:\n{page.inner_text('body', timeout=5000)[:4000]}")
            raise
    assert not faults, "\n".join(faults)
