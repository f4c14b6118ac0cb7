"""`make ui-demo`: the console on examples/checkout, with a throwaway Kafka broker, until Ctrl-C."""

import argparse
import contextlib
import signal
import tempfile
from pathlib import Path

from tests.browser.checkout import Checkout
from tests.browser.console import Console
from tests.harness.kafka import KafkaCluster
from tests.samples import HEADRACE


def show(directory: Path, cleanup: contextlib.ExitStack, opens_browser: bool) -> None:
    print("Starting Kafka (the first run downloads it)", flush=True)
    checkout = Checkout(cleanup.enter_context(KafkaCluster()), directory)
    cleanup.callback(checkout.kill)
    print("Starting two instances of examples/checkout, and its feeder", flush=True)
    checkout.launch()
    console = Console(checkout.urls, directory / "console.log", checkout.token, opens_browser=opens_browser)
    cleanup.callback(console.close)
    urls = " ".join(checkout.urls)
    print(
        f"\nThe console is at {console.address}\n\n"
        "Look for the slow step, the hot key, the window that stays open, and the bad records.\n"
        "In another shell:\n\n"
        f"  export HEADRACE_QUERY_TOKEN={checkout.token}\n"
        f"  {HEADRACE} tail {urls} --step price --key megamart\n"
        f"  {HEADRACE} profile {urls}\n"
        f"  kill {checkout.instances[1].server.pid}  # its tasks move to the other instance\n\n"
        "Ctrl-C ends it all.",
        flush=True,
    )
    while True:
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-browser", action="store_true", help="only print the console's address")
    arguments = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="headrace-ui-demo-")))
        show(directory, cleanup, not arguments.no_browser)
    print("\nThe app and the broker are gone")


if __name__ == "__main__":
    main()
