"""The narrowest room that each difference in docs/differences.md needs. test_differences.py pins them."""

from tests.parity.spark.scenarios import GAP


def fit_batches(scenario, batches):
    """The input, less what would meet a difference."""
    if scenario.query == "aggregate" and scenario.window_type is None:
        return [[row for row in batch if row["value"] is not None] for batch in batches]
    if scenario.delay is None:
        return batches
    if scenario.window_type == "session":
        # Even timestamps, an even gap and an odd delay: no session ends exactly at the watermark.
        even = [[row | {"timestamp": row["timestamp"] // 2 * 2 + 2} for row in batch] for batch in batches]
        return [
            [row | {"key": "late"} if row["timestamp"] + GAP < watermark else row for row in batch]
            for watermark, batch in _with_watermarks(even, scenario.delay)
        ]
    if scenario.query == "deduplicate" or scenario.options.get("timeout"):
        return [
            [row for row in batch if row["timestamp"] != watermark]
            for watermark, batch in _with_watermarks(batches, scenario.delay)
        ]
    return batches


def of_spark(scenario, rows):
    """One batch's rows as Headrace would give them."""
    if scenario.query != "deduplicate":
        rows = [row for row in rows if row[0] is not None]
    if scenario.query == "aggregate":
        rows = [[key, [count, total or 0, *rest], *span] for key, (count, total, *rest), *span in rows]
    if scenario.window_type == "session":
        rows = [[key, value, start, end - GAP] for key, value, start, end in rows]
    if scenario.window_type == "hopping" and "offset" not in scenario.options["window"]:
        rows = [row for row in rows if row[2] >= 0]
    return rows


def of_headrace(scenario, rows):
    """A topic needs tombstones for the sessions that were merged away, and Spark's table does not."""
    if (scenario.window_type, scenario.mode) == ("session", "complete"):
        return [row for row in rows if row[1] is not None]
    return rows


def _with_watermarks(batches, delay):
    watermark = 0
    for batch in batches:
        yield watermark, batch
        watermark = max(watermark, batch[-1]["timestamp"] - delay)
