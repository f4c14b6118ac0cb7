import pytest

from tests.chaos.faults import WEIGHTS
from tests.chaos.network import CuttableKafka
from tests.chaos.run import run_chaos


@pytest.fixture(scope="module")
def kafka():
    with CuttableKafka(brokers=3) as kafka:
        yield kafka


def test_exactly_once_survives_every_kind_of_fault(kafka, tmp_path):
    def kinds_not_yet_done(done):
        return [kind for kind in WEIGHTS if not done[kind]]

    result = run_chaos(kafka, tmp_path, seed=1, bursts=kinds_not_yet_done)
    assert result["facts"] > 1000
    assert (result["lost"], result["duplicated"], result["unexpected"]) == (0, 0, 0), result["examples"]
    assert result["tasks_moved_by_restart"] == 0


def test_the_checker_catches_the_duplicates_of_at_least_once_which_loses_nothing(kafka, tmp_path):
    def kills(done):
        # One in each burst, since a thread that is still starting has no output to repeat.
        return [] if done["kill_thread"] >= 6 else ["kill_thread"]

    result = run_chaos(kafka, tmp_path, seed=1, bursts=kills, guarantee="at_least_once", probes_too=False)
    assert result["lost"] == 0, result["examples"]
    assert result["duplicated"] > 0
