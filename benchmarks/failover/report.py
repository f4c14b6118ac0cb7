"""The machine's description, and the results as a Markdown table."""

import argparse
import os
import platform
import re
from pathlib import Path

from benchmarks.failover.events import EVENTS
from benchmarks.failover.traffic import Figures
from tests.harness.kafka import BROKER_VERSION
from tests.samples import ROOT

_NAMES = {"headrace": "Headrace", "kafka-streams": "Kafka Streams"}
_ROWS = ("baseline", *(name for name in EVENTS if name != "baseline"))


def add_output_option(parser: argparse.ArgumentParser, benchmark: str) -> None:
    def json_file(text: str) -> Path:
        if not text.endswith(".json"):
            raise argparse.ArgumentTypeError("its name must end in .json")
        return Path(text)

    default = ROOT / f"build/{benchmark}.json"
    parser.add_argument("--output", type=json_file, default=default, help="Logs go in a folder of its name.")


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}, "
        f"and one Kafka {BROKER_VERSION} broker on the same machine"
    )


def table(rows: list[Figures], notes: dict[str, dict[str, str]]) -> str:
    """Each cell has the longest gap of its repeats, and for Headrace the longest move and all the aborts."""
    columns = sorted({(row["system"], row["state_mb"]) for row in rows})
    lines = [
        ["event", "goal", *(f"{_NAMES[system]}, {size:,} MB" for system, size in columns)],
        ["---", *["--:"] * (1 + len(columns))],
    ]
    for event in _ROWS:
        if runs := [row for row in rows if row["event"] == event]:
            goal = EVENTS[event].goal_s
            cells = (_cell([r for r in runs if (r["system"], r["state_mb"]) == each]) for each in columns)
            lines.append([event, f"{goal} s" if goal else "", *cells])
    remarks = [
        f"- {_NAMES[system]}, {event}: {note}" for system in notes for event, note in notes[system].items()
    ]
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in lines), "", *remarks])


def _cell(runs: list[Figures]) -> str:
    if not runs:
        return ""
    remarks = []
    if runs[0]["system"] == "headrace" and runs[0]["event"] != "baseline":
        remarks.append(f"move {max(run['move_s'] for run in runs):.0f} s")
    if aborts := sum(run.get("aborts", 0) for run in runs):
        remarks.append(f"aborts: {aborts}")
    if not all(run["exact"] for run in runs):
        remarks.append("wrong output")
    return f"{max(run['gap_s'] for run in runs):.2f} s" + (f" ({', '.join(remarks)})" if remarks else "")
