"""Starts the command. It is outside `headrace` so that it runs before that package's slow imports."""

import signal
import sys


def main() -> None:
    # A container's first process never sees a SIGTERM that comes while it has no handler.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    from headrace._cli.main import main as run_command

    run_command()
