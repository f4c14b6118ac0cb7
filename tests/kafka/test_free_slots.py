"""A slot moves in two rounds of a rebalance, and only its old owner asks for the second."""

from tests.harness.waiting import wait_for
from tests.kafka.counting import Counting

# The first thread to give up a slot while the file that TRAP names exists dies at that point.
DIES_BETWEEN_THE_ROUNDS = """
import contextlib, os, signal
from headrace._kafka.ownership.membership import Membership

def revoked(self, *arguments, original=Membership._revoked, **options):
    with contextlib.suppress(FileNotFoundError):
        os.remove(os.environ["TRAP"])
        os.kill(os.getpid(), signal.SIGKILL)
    original(self, *arguments, **options)

Membership._revoked = revoked
"""


def test_a_slot_finds_an_owner_although_its_last_one_died_while_giving_it_up(app, tmp_path):
    trap = tmp_path / "trap"
    counting, env = Counting(app, 2, code=DIES_BETWEEN_THE_ROUNDS), {"TRAP": str(trap)}
    first = app.start("pod-0", env=env).wait_until_ready()
    counting.feed()
    counting.check()

    trap.touch()
    second = app.start("pod-1", env=env)
    wait_for("the thread to die", lambda: "exit code -9" in first.log())
    app.wait_until_settled([first, second], tasks=2, timeout=90)
    counting.feed()
    counting.check()
