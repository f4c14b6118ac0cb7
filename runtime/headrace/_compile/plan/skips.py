"""The records that someone has told the app to pass over."""

from collections.abc import Sequence

from headrace._serdes.records import RawRecord


class Skips:
    def __init__(self) -> None:
        self.offsets: dict[tuple[str, int], set[int]] = {}
        """By topic and partition. For the log that runs the plan to fill."""

    def without(self, records: Sequence[RawRecord]) -> Sequence[RawRecord]:
        """Before anything decodes them."""
        if not (skipped := self.offsets):
            return records
        return [
            each for each in records if each.offset() not in skipped.get((each.topic(), each.partition()), ())
        ]
