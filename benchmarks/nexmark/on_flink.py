"""Runs a query on Flink, in a JVM that has just run the same query."""

import time

from benchmarks.nexmark.answers import Answer
from benchmarks.nexmark.flink_jobs import KEYS, job_of
from benchmarks.nexmark.flink_session import FlinkFailed, Session
from benchmarks.nexmark.queries import BY_WALL_CLOCK, LONGEST_RUN_S
from benchmarks.nexmark.trial import Outcome, Reading, Trial
from tests.harness.waiting import wait_for


def warm_up(session: Session, trial: Trial) -> None:
    """A whole pass over the same input, so that the JIT compiler has seen every phase of the query."""
    try:
        session.start(job_of(trial))
        _await_last_commit(session, trial)
    finally:
        session.stop()


def measure(session: Session, trial: Trial, answer: Answer) -> Outcome:
    session.forget_peak()
    try:
        session.start(job_of(trial))
        start, jit = Reading(time.monotonic(), session.cpu_seconds()), session.jit_cpu_seconds()
        _await_last_commit(session, trial)
        end, jit = Reading(time.monotonic(), session.cpu_seconds()), session.jit_cpu_seconds() - jit
        peak_mb, commits = session.peak_mb(), session.checkpoints()
        if trial.query.name != BY_WALL_CLOCK:
            _await_markers(trial)
        verified = trial.gives(answer, trial.query.name in KEYS)
        return Outcome(start, end, peak_mb, commits, verified, jit)
    finally:
        session.stop()


def _await_last_commit(session: Session, trial: Trial) -> None:
    if trial.query.name == BY_WALL_CLOCK:
        session.checkpoint_after(trial.job.size(trial.job.inputs.values()))
    elif not session.finishes_within(LONGEST_RUN_S):
        raise FlinkFailed(f"The job did not finish within {LONGEST_RUN_S} s")


def _await_markers(trial: Trial) -> None:
    """The broker confirms a commit before readers can see it."""
    ends, topic = trial.job.kafka.end_offsets, trial.job.output
    wait_for("the last commit's markers", lambda: ends(topic) == ends(topic, "read_uncommitted"))
