"""examples/checkout on a real broker, with two instances and its feeder."""

import json
import secrets
import sys
from pathlib import Path

import yaml

from examples.checkout.feed import PARTITIONS, TOPIC
from tests.harness.kafka import KafkaCluster
from tests.harness.processes import Server
from tests.kafka.apps import App
from tests.samples import EXAMPLES

CHECKOUT = EXAMPLES / "checkout"
# Orders and sales by the minute are a sub-topology each.
TASKS = 2 * PARTITIONS


class Checkout(App):
    """Its topics keep the example's names, so it needs a broker of its own."""

    def __init__(self, kafka: KafkaCluster, directory: Path) -> None:
        super().__init__(kafka, directory)
        self.token = secrets.token_hex(16)
        self._feeder: Server | None = None

    def launch(self) -> None:
        (token_file := self.directory / "token").write_text(self.token)
        manifest = yaml.safe_load((CHECKOUT / "streamapp.yaml").read_text())
        manifest["spec"] |= {
            "kafka": {"bootstrapServers": self.kafka.bootstrap_servers},
            "applicationId": "checkout",
            "queries": {"token": {"file": str(token_file)}},
        }
        self.path.write_text(json.dumps(manifest))
        self.kafka.create_topic(TOPIC, PARTITIONS)
        self.wait_until_settled([self.start(f"checkout-{number}") for number in range(2)], TASKS, timeout=180)
        command = [sys.executable, CHECKOUT / "feed.py", self.kafka.bootstrap_servers]
        self._feeder = Server(command, self.directory / "feeder.log")

    @property
    def urls(self) -> list[str]:
        return [f"http://127.0.0.1:{instance.port}" for instance in self.instances]

    def kill(self) -> None:
        for process in (self._feeder, *self.instances):
            if process:
                process.kill()
