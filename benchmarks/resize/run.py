"""`make bench-resize`: for how long output stops while stores move to another number of partitions."""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from datetime import datetime

from benchmarks.failover.events import catch_up
from benchmarks.failover.job import COMMIT_MS, PARTITIONS
from benchmarks.failover.report import add_output_option, machine
from benchmarks.failover.traffic import Figures, Traffic
from benchmarks.resize.app import Resized, RowJob
from benchmarks.resize.stages import STAGES, StageWatch
from tests.harness.kafka import KafkaCluster

_INSTANCES = 2
_BASELINE_S = 10
# A stall may follow the switch, as when the old stores are deleted.
_AFTERMATH_S = 5


def moves(kafka: KafkaCluster, options: argparse.Namespace) -> Iterator[Figures]:
    """Loads the state once, and takes one running app through each count in turn."""
    directory = options.output.with_suffix("")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        job = stack.enter_context(contextlib.closing(RowJob(kafka, max(options.partitions))))
        fleet = stack.enter_context(contextlib.closing(Resized(job, directory, options.partitions[0])))
        fleet.prepare(_INSTANCES, standby=False)
        job.load(options.state_mb * 1_000_000 // options.row_bytes, options.row_bytes)
        traffic = stack.enter_context(contextlib.closing(Traffic(job, options.rate)))
        catch_up(fleet, traffic, time.monotonic())
        for before, after in itertools.pairwise(options.partitions):
            # Or the kernel would write the load back in the middle of the move.
            os.sync()
            figures = _baseline(fleet, traffic) | _move(fleet, traffic, after)
            yield {"from": before, "to": after, **figures, **_check_every_row(job, fleet, traffic)}


def _baseline(fleet: Resized, traffic: Traffic) -> Figures:
    fleet.settle()
    catch_up(fleet, traffic, start := time.monotonic() + 1)
    catch_up(fleet, traffic, end := start + 1 + _BASELINE_S)
    return {"usual_gap_s": traffic.figures(start + 1, end)["gap_s"]}


def _move(fleet: Resized, traffic: Traffic, partitions: int) -> Figures:
    clock, edited = datetime.now(), time.monotonic()
    with contextlib.closing(StageWatch(fleet)) as watch:
        fleet.ask_for(partitions)
        fleet.roll()
        fleet.wait("the move to end", lambda: watch.ensure_going() or fleet.is_settled())
    settled = time.monotonic()
    catch_up(fleet, traffic, end := settled + _AFTERMATH_S)
    times = [*(watch.began(stage) or settled for stage in STAGES), settled]
    copying, _, switching, *_ = times
    return {
        # From the first row that is copied until after the old topics are deleted.
        **traffic.figures(copying, end),
        "gap_before_the_switch_s": _longest_within(traffic, copying, switching),
        "rollout_s": round(copying - edited, 1),
        "rollout_gap_s": _longest_within(traffic, edited, copying),
        **{
            f"{stage}_s": round(stop - start, 1)
            for stage, (start, stop) in zip(STAGES, itertools.pairwise(times), strict=True)
        },
        # To find the edit in the logs.
        "began_at": clock.astimezone().isoformat(timespec="milliseconds"),
    }


def _longest_within(traffic: Traffic, start: float, end: float) -> float:
    """It ends a second early, since a stage is seen a little after it has begun."""
    return float(traffic.figures(start, max(start, end - 1))["gap_s"])


def _check_every_row(job: RowJob, fleet: Resized, traffic: Traffic) -> Figures:
    traffic.also_ask(job.every_row())
    fleet.wait("every row to be asked for", lambda: traffic.ensure_running() or not traffic.has_extra)
    catch_up(fleet, traffic, time.monotonic())
    wrong = {"first_wrong": traffic.first_wrong} if traffic.first_wrong else {}
    return {"rows_checked": sum(map(len, job.rows)), "exact": not wrong, **wrong}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--partitions", nargs="+", type=int, default=[4, 16], help="The first count, and those to move to.")
    add("--state-mb", type=int, default=1000)
    add("--row-bytes", type=int, default=1000, help="Smaller rows take longer to load and to move.")
    add("--rate", type=int, default=1000, help="Input records a second.")
    add_output_option(parser, "resize")
    options = parser.parse_args()
    counts = options.partitions
    if len(counts) < 2 or min(counts) < 1 or any(old == new for old, new in itertools.pairwise(counts)):
        parser.error("--partitions takes at least two positive counts, each unlike the one before")
    if options.rate < 1 or not 2 <= options.row_bytes <= 500_000:
        parser.error("the rate must be positive, and a row has from 2 to 500,000 bytes")
    if options.state_mb * 1_000_000 // options.row_bytes < 25 * max(counts):
        parser.error("the state must make at least 25 rows for each partition")
    return options


def main() -> int:
    options = parse_options()
    rows: list[Figures] = []
    settings = {name: getattr(options, name) for name in ("state_mb", "row_bytes", "rate")}
    settings |= {"input_partitions": PARTITIONS, "instances": _INSTANCES, "commit_ms": COMMIT_MS}
    results = {"machine": machine(), "settings": settings, "measurements": rows}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.unlink(missing_ok=True)
    with KafkaCluster(overrides={"log.segment.delete.delay.ms": 0}) as kafka:
        for row in moves(kafka, options):
            rows.append(row)
            print(json.dumps(row), file=sys.stderr, flush=True)
            options.output.write_text(json.dumps(results, indent=2) + "\n")
    for row in rows:
        print(
            f"{row['from']} to {row['to']} partitions: output stopped for {row['gap_s']} s, against "
            f"{row['usual_gap_s']} s as a rule. The copy took {row['copying_s']} s. "
            f"{'Every answer was exact' if row['exact'] else row['first_wrong']}."
        )
    return 0 if all(row["exact"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
