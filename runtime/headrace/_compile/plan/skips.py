"""The records that someone has told the app to pass over."""

from collections.abc import Sequence

from headrace._serdes.records import RawRecord


class Skips:
    def __init__(self) -> None:
        self.offsets: dict[tuple[str, int], set[int]] = {}
        """By topic and partition. For the log that runs the plan to fill."""

    def without(self, records: Sequence[RawRecord]) -> Sequence[RawRecord]:
        """Takes records of one partition, before anything decodes them."""
        if not (self.offsets and records):
            return records
        skipped = self.offsets.get((records[0].topic(), records[0].partition()))
        return [record for record in records if record.offset() not in skipped] if skipped else records
