"""Gathers what the embedded log writes into Results."""

from headrace._api.results import OutputRecord, Results, hashable
from headrace._compile.plan.plan import Plan
from headrace._embedded.topics import LogRecord
from headrace._embedded.user_records import UserRecords
from headrace._serdes.records import headers_as_text
from headrace._serdes.values.windowed import Windowed
from headrace._verbs.to import ChoosingSink


class Collector:
    def __init__(self, plan: Plan) -> None:
        self._coder = UserRecords(plan)
        self._records: dict[str, list[OutputRecord]] = {topic: [] for topic in plan.output_topics}
        self.results = Results(self._records, takes_any_topic=bool(plan.graph.of_type(ChoosingSink)))

    def follow(self, plan: Plan) -> None:
        """Go on with the output of an edited topology."""
        self._coder = UserRecords(plan)
        for topic in plan.output_topics:
            self._records.setdefault(topic, [])

    def collect(self, record: LogRecord) -> None:
        key, value = self._coder.decode(record)
        if self._coder.is_windowed(record.topic()) and isinstance(key, dict):
            key = Windowed(hashable(key["key"]), key["start"], key["end"])
        headers = headers_as_text(record.headers())
        self._records.setdefault(record.topic(), []).append(
            OutputRecord(key, value, record.timestamp()[1], headers, record.partition())
        )
