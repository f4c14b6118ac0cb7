"""Runs a query of examples/nexmark on a new instance of Headrace."""

import json
import re
import time
import urllib.request
from collections.abc import Callable

import yaml

from benchmarks.nexmark.answers import Answer
from benchmarks.nexmark.queries import BY_WALL_CLOCK, COMMIT_MS, LONGEST_RUN_S
from benchmarks.nexmark.trial import Outcome, Reading, Trial
from benchmarks.throughput.usage import cpu_seconds, peak_rss_mb
from tests.examples.nexmark import UPDATING
from tests.harness.kafka import free_port
from tests.harness.processes import Server
from tests.harness.waiting import wait_for
from tests.samples import HEADRACE

_TASK_IS_RUNNING = re.compile(r"Task \S+ is running")
_QUIET_FOR_S = 1.5 * COMMIT_MS / 1000


def measure(trial: Trial, answer: Answer) -> Outcome:
    app, port = trial.directory / "app.json", free_port()
    app.write_text(_manifest(trial))
    options = ["--state-dir", trial.directory / "state", "--instance-name", "bench"]
    options += ["--http-host", "127.0.0.1", "--http-port", str(port)]
    server = Server([HEADRACE, "run", app, *options], trial.directory / "log")

    def has_a_running_task() -> bool:
        """Flink's span begins when all its tasks are running. Here the first may already take records."""
        return _TASK_IS_RUNNING.search(server.log.read_text()) is not None

    try:
        start = _reading_when(server, has_a_running_task, look_every_s=0.005)
        end = _reading_when(server, trial.job.is_done)
        if trial.query.name != BY_WALL_CLOCK:
            end = _last_output(server, trial, end)
        peak_mb, commits = sum(peak_rss_mb(server)), _commits(port)
        return Outcome(start, end, peak_mb, commits, trial.gives(answer, trial.query.name in UPDATING))
    finally:
        server.kill()


def _manifest(trial: Trial) -> str:
    text, name = trial.query.manifest, trial.query.name
    text = text.replace(f"topic: nexmark-{name}", f"topic: {trial.job.output}")
    text = text.replace(f"path: nexmark-{name}", f"path: {json.dumps(str(trial.files))}")
    app = yaml.safe_load(re.sub(r"rollAfter: \w+", f"rollAfter: {COMMIT_MS}ms", text))
    app["spec"] |= {
        "kafka": {"bootstrapServers": trial.job.kafka.bootstrap_servers},
        "applicationId": trial.job.id,
        "resources": {"limits": {"memory": "4Gi"}},
        "commitInterval": f"{COMMIT_MS}ms",
        "parallelism": {"threads": 1},
    }
    return json.dumps(app)


def _reading_when(server: Server, condition: Callable[[], bool], look_every_s: float = 0.1) -> Reading:
    wait_for(condition.__name__, lambda: server.ensure_running() or condition(), LONGEST_RUN_S, look_every_s)
    return Reading(time.monotonic(), cpu_seconds(server))


def _last_output(server: Server, trial: Trial, end: Reading) -> Reading:
    """Windows may go on closing, and files appearing, after the last offset is committed."""
    size = trial.output_size()
    while time.monotonic() < end.seconds + _QUIET_FOR_S:
        time.sleep(0.1)
        if trial.output_size() != size or not trial.job.is_done():
            end, size = _reading_when(server, trial.job.is_done), trial.output_size()
    return end


def _commits(port: int) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as response:
        counts = re.findall(r"^headrace_commits_total\S* (\S+)", response.read().decode(), re.MULTILINE)
    return round(sum(map(float, counts)))
