"""Stateful, exactly-once Kafka stream apps. The names here and in headrace.testing are the whole API."""

from headrace._api.dsl.grouped import Grouped, GroupedStream
from headrace._api.dsl.stream import Stream
from headrace._api.dsl.table import GlobalTable, Table
from headrace._api.dsl.topology import Topology
from headrace._api.folds import Field
from headrace._api.group_state import GroupState
from headrace._api.processors import (
    KeyValueStore,
    Processor,
    ProcessorContext,
    Punctuation,
    Record,
    SessionStore,
    StoreSpec,
    TableStore,
    WindowStore,
)
from headrace._api.results import Results
from headrace._api.sinks import RecordsRefused, Sink, SinkBatch
from headrace._api.user_code.functions import RecordContext, WithContext
from headrace._api.windows import Watermark
from headrace._errors import (
    HeadraceError,
    InvalidTopologyError,
    RecordFailedError,
    SerdeUnavailable,
    ServiceUnavailable,
)
from headrace._serdes.serde_choices import Avro, JsonSchema, Protobuf, Serde
from headrace._serdes.values.windowed import Windowed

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
    "RecordsRefused",
    "Results",
    "Serde",
    "SerdeUnavailable",
    "ServiceUnavailable",
    "SessionStore",
    "Sink",
    "SinkBatch",
    "StoreSpec",
    "Stream",
    "Table",
    "TableStore",
    "Topology",
    "Watermark",
    "WindowStore",
    "Windowed",
    "WithContext",
]
