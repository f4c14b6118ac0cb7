"""The word count example, with an independent batch count of all that it has been fed."""

import itertools
import json
from collections import Counter

from tests.cluster.apps import App
from tests.harness.cluster import Cluster
from tests.harness.image import PROJECT
from tests.harness.kafka import KafkaCluster
from tests.harness.waiting import GiveUp, wait_for

EXAMPLE = PROJECT / "examples/wordcount"
BOOK = (EXAMPLE / "book.txt").read_text(encoding="utf-8").splitlines()
INPUT, OUTPUT = "wordcount-input", "wordcount-output"
PARTITIONS = 4


class WordCount(App):
    def __init__(self, cluster: Cluster, namespace: str, kafka: KafkaCluster) -> None:
        super().__init__(cluster, namespace, "wordcount")
        self.kafka = kafka
        self.expected: Counter[str] = Counter()

    def apply_example(self) -> None:
        # The test cluster has no DNS.
        example = (EXAMPLE / "streamapp.yaml").read_text().replace("kafka:9092", self.kafka.bootstrap_servers)
        self.kubectl("apply", "--filename=-", input=example)

    def feed(self, lines: list[str]) -> None:
        # Keys spread the lines over every partition, however few they are.
        self.kafka.produce(INPUT, [(b"%d" % number, line.encode()) for number, line in enumerate(lines)])
        for line in lines:
            runs = itertools.groupby(line.lower(), lambda letter: letter.isalnum() or letter == "_")
            self.expected.update("".join(letters) for is_word, letters in runs if is_word)
        del self.expected["the"]

    def wait_for_exact_counts(self, timeout: float = 60) -> Counter[str]:
        def counts() -> Counter[str]:
            found = Counter({m.key().decode(): json.loads(m.value()) for m in self.kafka.read(OUTPUT)})
            if excess := found - self.expected:
                raise GiveUp(f"these were counted too often: {excess.most_common(5)}")
            assert found == self.expected, f"{(self.expected - found).total()} words are not counted yet"
            return found

        return wait_for("the exact counts", counts, timeout)

    def row(self) -> dict[str, str]:
        """What `kubectl get streamapps` shows, by column."""
        header, row = self.kubectl("get", "streamapps", self.name).splitlines()
        return dict(zip(header.split(), row.split(), strict=True))
