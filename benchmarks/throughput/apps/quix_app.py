"""The workloads in Quix Streams. Windows give final results only, which is its cheaper mode."""

import json
import os
import re

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Sum
from quixstreams.models import Serializer

workload = os.environ["WORKLOAD"]
app = Application(
    os.environ["BROKERS"],
    consumer_group=os.environ["APP"],
    auto_offset_reset="earliest",
    commit_interval=int(os.environ["COMMIT_MS"]) / 1000,
    processing_guarantee="exactly-once",
    state_dir=os.environ["STATE"],
    producer_extra_config={"compression.type": "lz4", "linger.ms": 10},
    loglevel="WARNING",
)
values = "str" if workload == "wordcount" else "json"
frame = app.dataframe(app.topic(os.environ["INPUT"], key_deserializer="str", value_deserializer=values))
output = app.topic(os.environ["OUTPUT"], key_serializer="str")


def count(_, state):
    total = state.get("count", 0) + 1
    state.set("count", total)
    return total


def write_windows(windows):
    rows = windows.apply(lambda row, key, *_: (key, row["start"], row["value"]), metadata=True)
    bare_values = app.topic(os.environ["OUTPUT"], key_serializer="str", value_serializer=_LastItem())
    rows.to_topic(bare_values, key=lambda row: json.dumps({"key": row[0], "start": row[1]}))


class _LastItem(Serializer):
    def __call__(self, value, ctx):
        return b"%d" % value[-1]


match workload:
    case "map":
        frame = frame.filter(lambda order: order["amount"] >= 10)
        frame.apply(lambda order: order | {"amount": order["amount"] * 100}).to_topic(output)
    case "window":
        write_windows(frame.tumbling_window(60_000).agg(value=Sum("amount")).final())
    case "session":
        write_windows(frame.session_window(10_000).agg(value=Count()).final())
    case "wordcount":
        words = frame.apply(lambda line: re.findall(r"\w+", line.lower()), expand=True)
        words = words.filter(lambda word: word != "the").group_by(lambda word: word, name="words")
        words.apply(count, stateful=True).to_topic(output)
    case "join":
        users = app.dataframe(app.topic(os.environ["TABLE"], key_deserializer="str"))
        frame.join_asof(users, on_merge=lambda order, user: order | {"region": user["region"]}).to_topic(
            output
        )
    case "bigstate":
        frame.apply(count, stateful=True).to_topic(output)
app.run()
