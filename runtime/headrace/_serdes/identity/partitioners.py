"""The hashes by which a store's keys may be spread over its partitions. Their names are a stored format."""

import zlib

OURS = "murmur2"
"""That of Java's producer. A log applies it to each record that names no partition."""
CRC32 = "crc32"
"""That of librdkafka's producer."""


def crc32_partition(key: bytes, partitions: int) -> int:
    return zlib.crc32(key) % partitions
