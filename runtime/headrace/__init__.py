"""Stateful, exactly-once Kafka stream apps. The names here and in headrace.testing are the whole API."""

from headrace._data.serde_choices import Avro, JsonSchema, Protobuf, Serde
from headrace._data.windowed import Windowed
from headrace._errors import HeadraceError, InvalidTopologyError, RecordFailedError, SerdeUnavailable
from headrace._topology.builder import Topology
from headrace._topology.folds import Field
from headrace._topology.functions import RecordContext, WithContext
from headrace._topology.group_state_api import GroupState
from headrace._topology.grouped import Grouped, GroupedStream
from headrace._topology.processor_api import (
    KeyValueStore,
    Processor,
    ProcessorContext,
    Punctuation,
    Record,
    SessionStore,
    StoreSpec,
    WindowStore,
)
from headrace._topology.stream import Stream
from headrace._topology.table import GlobalTable, Table
from headrace._topology.windows import Watermark

__all__ = [
    "Avro",
    "Field",
    "GlobalTable",
    "GroupState",
    "Grouped",
    "GroupedStream",
    "HeadraceError",
    "InvalidTopologyError",
    "JsonSchema",
    "KeyValueStore",
    "Processor",
    "ProcessorContext",
    "Protobuf",
    "Punctuation",
    "Record",
    "RecordContext",
    "RecordFailedError",
    "Serde",
    "SerdeUnavailable",
    "SessionStore",
    "StoreSpec",
    "Stream",
    "Table",
    "Topology",
    "Watermark",
    "WindowStore",
    "Windowed",
    "WithContext",
]
