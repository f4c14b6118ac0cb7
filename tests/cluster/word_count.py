"""The word count example, with an independent batch count of all that it has been fed."""

import itertools
from collections import Counter

from tests.cluster.apps import App
from tests.cluster.counting import wait_for_counts
from tests.harness.cluster import Cluster
from tests.harness.image import PROJECT
from tests.harness.kafka import KafkaCluster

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
        self.cluster.name_kafka(self.kafka, self.namespace)
        self.kubectl("apply", f"--filename={EXAMPLE / 'streamapp.yaml'}")

    def feed(self, lines: list[str]) -> None:
        # Keys spread the lines over every partition, however few they are.
        self.kafka.produce(INPUT, [(b"%d" % number, line.encode()) for number, line in enumerate(lines)])
        for line in lines:
            runs = itertools.groupby(line.lower(), lambda letter: letter.isalnum() or letter == "_")
            self.expected.update("".join(letters) for is_word, letters in runs if is_word)
        del self.expected["the"]

    def wait_for_exact_counts(self, timeout: float = 60) -> Counter[str]:
        return wait_for_counts(self.kafka, OUTPUT, self.expected, timeout)

    def row(self) -> dict[str, str]:
        """What `kubectl get streamapps` shows, by column."""
        header, row = self.kubectl("get", "streamapps", self.name).splitlines()
        return dict(zip(header.split(), row.split(), strict=True))
