"""`headrace ui` as a real process."""

import re
from collections.abc import Sequence
from pathlib import Path

from tests.harness.processes import Server
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE


class Console:
    def __init__(
        self, arguments: Sequence[str | Path], log: Path, token: str = "", *, opens_browser: bool = False
    ) -> None:
        command = [HEADRACE, "ui", *arguments, *([] if opens_browser else ["--no-browser"])]
        self.server = Server(command, log, {"HEADRACE_QUERY_TOKEN": token})

        def printed_address() -> re.Match[str] | None:
            self.server.ensure_running()
            return re.search(r"^http://\S+(?=\n)", log.read_text(), re.MULTILINE)

        self.address = wait_for("the console's address", printed_address)[0]

    def link(self, route: str) -> str:
        return f"{self.address.partition('#')[0]}#{route}"

    def close(self) -> None:
        self.server.kill()
