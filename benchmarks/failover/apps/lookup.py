"""Headrace's app. It stores each row that it is sent, and answers each lookup with a count and a checksum."""

import zlib

import headrace


class Lookup(headrace.Processor):
    def init(self, context):
        self.rows, self.counts = context.store("rows"), context.store("counts")

    def process(self, record):
        if record.key.startswith("row-"):
            self.rows.put(record.key, record.value)
            return
        count = self.counts.get(record.key, 0) + 1
        self.counts.put(record.key, count)
        checksum = zlib.crc32(self.rows.get(record.value.decode(), b""))
        self.context.forward(record.key, b"%d:%d" % (count, checksum))
