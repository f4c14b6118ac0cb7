"""A program that runs cases through Spark. Arguments: the cases' file and the results' file."""

import json
import sys
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraClassPath": ".",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.session.timeZone": "UTC",
    # The rest only saves time on batches of a few rows.
    "spark.sql.codegen.wholeStage": "false",
    "spark.hadoop.fs.file.impl": "PlainFileSystem",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.broadcast.compress": "false",
    "spark.sql.streaming.pollingDelay": "20ms",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}


def aggregate(rows, window=None, then=None, ranks=False):
    """A row is the key, the fields as a JSON list, and the window's start and end."""
    fields = [sql.count("*"), sql.sum("value"), sql.min("value"), sql.max("value"), sql.avg("value")]
    if ranks:
        # A stream may not use count_distinct, but may collect the same set.
        rank = sql.col("value") * 1000 - sql.col("timestamp")
        fields += [
            sql.size(sql.collect_set("value")),
            sql.min_by("timestamp", rank),
            sql.max_by("timestamp", rank),
        ]
    if window is None:
        return rows.groupBy("key").agg(sql.to_json(sql.array(*fields)).alias("value"))
    if then:
        rows = rows.groupBy("key", _window("time", window)).agg(sql.count("*").alias("value"))
        grouped = rows.groupBy("key", _window(sql.window_time("window"), then).alias("span"))
    else:
        grouped = rows.groupBy("key", _window("time", window).alias("span"))
    results = grouped.agg(sql.to_json(sql.array(*fields)).alias("value"))
    return results.select("key", "value", sql.unix_millis("span.start"), sql.unix_millis("span.end"))


def _window(time, options):
    length = {name: text.replace("ms", " milliseconds") for name, text in options.items()}
    if options["type"] == "session":
        return sql.session_window(time, length["gap"])
    return sql.window(time, length["size"], length.get("advance", length["size"]), length.get("offset"))


def deduplicate(rows, by, bounded):
    unique = rows.dropDuplicatesWithinWatermark(by) if bounded else rows.dropDuplicates(by)
    return unique.select("key", sql.col("value").cast("string"), sql.unix_millis("time"))


def track_visits(rows, timeout):
    """The twin of `track_visit` in scenarios.py. Spark calls it once for all of a batch's values."""

    def track_visit(key, frames, state):
        count, last = state.get if state.exists else (0, 0)
        results = []
        if state.hasTimedOut:
            results.append(f"timed out after {count} at {state.getCurrentWatermarkMs()}")
            state.remove()
        for row in (row for frame in frames for row in frame.itertuples()):
            if pd.isna(row.value):
                results += [f"left after {count}", f"existed: {state.exists}"]
                count = last = 0
                state.remove()
                continue
            count, last = count + 1, max(last, row.timestamp)
            state.update((count, last))
            if row.value:
                results.append(f"visit {count}")
        if timeout and state.exists:
            state.setTimeoutTimestamp(last + timeout)
        yield pd.DataFrame({"key": key[0], "value": [json.dumps(result) for result in results]})

    kind = "EventTimeTimeout" if timeout else "NoTimeout"
    return rows.groupBy("key").applyInPandasWithState(
        track_visit, "key string, value string", "count long, last long", "update", kind
    )


def join_streams(rows, how, window=None, before=0):
    """Even values are the left stream. With no window, each matches until `value % 12` after its time."""
    if window:
        rows = rows.withColumn("span", _window("time", window)).drop("time")
    left, right = (rows.where(f"value % 2 = {odd}").alias(side) for odd, side in enumerate("lr"))
    # Spark frees state only by a constant bound, so one that changes no result goes with the field's.
    until = (
        f"r.time >= l.time - interval {before} milliseconds and r.time <= l.time + interval 12 milliseconds"
        " and r.timestamp <= l.timestamp + l.value % 12"
    )
    joined = left.join(right, sql.expr(f"l.key = r.key and {'l.span = r.span' if window else until}"), how)
    return joined.select(sql.coalesce("l.key", "r.key"), sql.to_json(sql.array("l.value", "r.value")))


QUERIES = {query.__name__: query for query in (aggregate, deduplicate, track_visits, join_streams)}


def run_case(spark, directory, case):
    inbox = directory / "inbox"
    inbox.mkdir(parents=True)
    rows = spark.readStream.schema("key string, value long, timestamp long").json(str(inbox))
    rows = rows.withColumn("time", sql.timestamp_millis("timestamp"))
    if case["delay"] is not None:
        rows = rows.withWatermark("time", f"{case['delay']} milliseconds")
    writer = QUERIES[case["query"]](rows, **case["options"]).writeStream
    writer = writer.format("memory").queryName(directory.name).outputMode(case["mode"])
    query = writer.option("checkpointLocation", str(directory / "checkpoint")).start()
    outputs, seen = [], 0
    for number, batch in enumerate(case["batches"]):
        # Moved in, so that Spark never sees half a batch.
        draft = directory / "draft"
        draft.write_text("\n".join(map(json.dumps, batch)))
        draft.rename(inbox / f"{number}.json")
        # This waits for the batch with no data too, in which the new watermark takes effect.
        query.processAllAvailable()
        table = spark.table(directory.name).collect()
        outputs.append([[key, value and json.loads(value), *times] for key, value, *times in table[seen:]])
        seen = 0 if case["mode"] == "complete" else len(table)
    steps = [step for progress in query.recentProgress for step in progress["stateOperators"]]
    query.stop()
    return {"outputs": outputs, "late": sum(step["numRowsDroppedByWatermark"] for step in steps)}


def main(given, results):
    spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    cases = json.loads(given.read_text())
    done = {
        name: run_case(spark, given.parent / f"case{number}", case)
        for number, (name, case) in enumerate(cases.items())
    }
    results.write_text(json.dumps(done))
    spark.stop()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
