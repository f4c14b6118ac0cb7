"""Stateful, exactly-once Kafka stream apps. The names here and in headrace.testing are the whole API."""

from headrace._errors import HeadraceError, InvalidTopologyError, RecordFailedError
from headrace._topology.builder import Topology
from headrace._topology.functions import RecordContext, WithContext
from headrace._topology.grouped import GroupedStream
from headrace._topology.stream import Stream
from headrace._topology.table import Table

__all__ = [
    "GroupedStream",
    "HeadraceError",
    "InvalidTopologyError",
    "RecordContext",
    "RecordFailedError",
    "Stream",
    "Table",
    "Topology",
    "WithContext",
]
