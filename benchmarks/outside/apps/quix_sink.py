"""The upserts in Quix Streams, with no changes of schema and no columns of its own, which is cheaper."""

import json
import os

from quixstreams import Application
from quixstreams.sinks.community.postgresql import PostgreSQLSink

app = Application(
    os.environ["BROKERS"],
    consumer_group=os.environ["APP"],
    auto_offset_reset="earliest",
    commit_interval=int(os.environ["COMMIT_MS"]) / 1000,
    processing_guarantee="exactly-once",
    state_dir=os.environ["STATE"],
    loglevel="WARNING",
)
sink = PostgreSQLSink(
    **{"password": ""} | json.loads(os.environ["DATABASE"]),
    table_name="orders",
    schema_auto_update=False,
    primary_key_columns="user",
    upsert_on_primary_key=True,
    include_metadata=False,
)
app.dataframe(app.topic(os.environ["INPUT"], key_deserializer="str")).sink(sink)
app.run()
