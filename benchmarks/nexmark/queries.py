"""What both systems have in common: the queries, and the conditions that they run under."""

import re
from dataclasses import dataclass

from examples.nexmark import generate
from tests.examples.nexmark import NEXMARK

PARTITIONS, COMMIT_MS, LONGEST_RUN_S = 4, 1000, 1800
TO_FILES, BY_WALL_CLOCK = "q10", "q12"


@dataclass(frozen=True)
class Query:
    name: str
    partitions: int = PARTITIONS

    @property
    def manifest(self) -> str:
        return (NEXMARK / f"{self.name}.yaml").read_text()

    @property
    def topics(self) -> list[str]:
        """Those that it reads, less the prefix."""
        named = re.findall(rf"topic: {generate.PREFIX}([\w-]+)", self.manifest)
        return [topic for topic in generate.TOPICS if topic in named]

    @property
    def streams(self) -> dict[str, str]:
        """The topics whose offsets it commits, which leaves out the table that q13 looks up."""
        return {topic: generate.PREFIX + topic for topic in self.topics if topic != generate.SIDE_INPUT}
