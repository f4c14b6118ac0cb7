"""Stores each row that it is sent, and answers each lookup with a count and the row's checksum."""

import zlib

import headrace


class Rows(headrace.Processor):
    def init(self, context):
        self.rows, self.counts = context.store("rows"), context.store("counts")

    def process(self, record):
        if record.value != b"?":
            self.rows.put(record.key, record.value)
            return
        count = self.counts.get(record.key, 0) + 1
        self.counts.put(record.key, count)
        self.context.forward(record.key, b"%d:%d" % (count, zlib.crc32(self.rows.get(record.key, b""))))
