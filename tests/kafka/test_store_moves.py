"""A table that its source topic held moves to a changelog in steps, and a crash loses none of them."""

import shutil
from itertools import pairwise

from tests.harness.waiting import wait_for
from tests.kafka.mishaps import leave

ROWS = 3000
STEPS = """
    - {stream: {topic: $rows}, name: source}
    %s
    - {toTable: {store: rows}, name: rows}
    - stream: {topic: $asks}
    - join: {with: rows, type: left, value: "[right]"}
    - to: {topic: $output}
"""
# The thread dies once inside a step, once just after one, and once before its files are relabelled.
CRASHES = """
import os, signal
from headrace._kafka.tasks.ledger import store_moves, store_recovery

store_moves._FIRST_STEP_BYTES, store_moves._QUICK_STEP_S = 32 << 10, 0
step, checkpoint, steps = store_moves.StoreMoves.step, store_recovery.Checkpoint, []

def die_once(name):
    if not os.path.exists(mark := f"{os.environ['MARKS']}/{name}"):
        open(mark, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)

def crashing_step(self, writer, commit):
    def crashing_commit():
        steps.append(None)
        if len(steps) == 4:
            writer._state.flush()
            die_once("inside")
        commit()
        if len(steps) == 4:
            die_once("after")
    step(self, writer, crashing_commit)

store_moves.StoreMoves.step = crashing_step
store_recovery.Checkpoint = lambda *fields: die_once("last") or checkpoint(*fields)
"""


def test_a_table_of_the_last_release_moves_in_steps_through_crashes(app, tmp_path):
    app.define(STEPS % "").create_topics(asks=1, output=1)
    app.kafka.create_topic(app.topic("rows"), 1, cleanup_policy="compact")
    app.produce("rows", [(b"%d" % number, b"%d" % number) for number in range(ROWS)])
    instance = app.start(released=True).wait_until_ready()
    instance.wait_until_drained()
    leave(instance)

    (marks := tmp_path / "marks").mkdir()
    filtered = STEPS % "- filter: value >= 0"
    app.produce("rows", [(b"0", b"-1"), (b"1", b"100")])
    instance = app.define(filtered, code=CRASHES).start(env={"MARKS": str(marks)})
    wait_for("every crash", lambda: len(list(marks.iterdir())) == 3, 120)
    instance.wait_until_ready().wait_until_drained()
    leave(instance)
    # No step was done twice. Each ended in a marker, which takes an offset.
    logged = [message for message in app.read("rows-changelog") if message.key() < b"\xff"]
    assert len(logged) == ROWS + 1
    assert sum(after.offset() - before.offset() > 1 for before, after in pairwise(logged)) > 10

    shutil.rmtree(instance.state_dir)
    app.produce("asks", [(b"%d" % number, b"0") for number in range(ROWS)])
    app.define(filtered).start()
    app.wait_for_table({str(number): [100 if number == 1 else number] for number in range(ROWS)})
