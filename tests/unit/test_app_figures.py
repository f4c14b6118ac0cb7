"""From two readings of each instance to the figures of the app."""

import pytest
from msgspec.structs import replace

from headrace._cli.inspecting.combining.overview import combine, earliest_since_restart
from headrace.model.inspection import Clock, Failure, HotKey, HotKeys, LargeRow
from headrace.model.report import OutsideReport, ParkedReport, Problem, ThreadReport
from tests.unit.inspections import STEPS, inspection, reading


def over_ten_seconds(**instances):
    now, before = ({n: inspection(n, at, **fields) for n, fields in instances.items()} for at in (30, 20))
    return combine(now, before)


def test_rates_add_up_and_shares_are_of_all_threads():
    overview = over_ten_seconds(a={"records": 100, "score": 0.9}, b={"records": 300, "score": 0.7})
    read, score, _ = overview.steps
    assert (score.in_rate, score.out_rate, score.totals.records_in) == (400, 200, 12_000)
    assert (score.share, score.micros_per_record) == pytest.approx((0.8, 4000))
    assert (read.share, read.micros_per_record) == (0, None)
    assert overview.activities == pytest.approx({"fetching": 0.2})
    assert [(edge.source, edge.rate) for edge in overview.edges] == [("read", 400), ("score", 0)]
    assert overview.verdict.sentence == "The bottleneck is score: it takes 80% of the threads' time."
    assert overview.gaps == []
    assert over_ten_seconds(a={"records": 100, "score": 0.005}).steps[1].micros_per_record is None


def test_rates_are_unknown_at_first_and_across_a_restart():
    old, new = inspection(at=10, records=5), inspection(at=20, records=50, started_at=1015)
    for before in ({}, {"a": old}, {"a": "no answer"}, {"a": new}):
        overview = combine({"a": new}, before)
        assert (overview.steps[1].in_rate, overview.edges[0].rate, overview.verdict) == (None, None, None)
    later = [replace(new, taken_at=new.taken_at + more) for more in (1, 2)]
    assert earliest_since_restart([{"a": old}, {"a": new}, {"a": later[0]}], {"a": later[1]}) == {"a": new}


def test_whatever_is_left_out_is_named():
    def readings(at):
        return {
            "main": inspection("main", at, records=10, threads=reading("orders", 0, 0, 0, total_tasks=4)),
            "alias": inspection("main", at, records=10),
            "canary": inspection("canary", at, records=99, steps=STEPS[:2], started_at=1001),
            "stranger": inspection("stranger", at, records=99, application_id="other"),
            "starting": inspection("starting", at, steps=[]),
            "gone": "no answer",
        }

    overview = combine(readings(20) | {"new": inspection("new", 20, records=99)}, readings(10))
    assert overview.steps[1].in_rate == 10
    assert overview.gaps == [
        "gone is left out: no answer.",
        "canary is left out: it runs another version of the topology.",
        "stranger is left out: it runs another app, other.",
        "starting is left out: none of its threads has loaded the topology.",
        "This covers only 1 of the app's 4 tasks.",
        "new is not in the rates yet: it has been read only once.",
    ]


def test_threads_that_mostly_wait_have_no_bottleneck():
    verdict = over_ten_seconds(a={"score": 0.3}).verdict
    assert (verdict.bottleneck, verdict.slowest) == (None, "score")
    assert "wait for records 70% of the time" in verdict.sentence
    assert over_ten_seconds(a={}).verdict.slowest is None


def test_a_stuck_thread_is_not_taken_for_an_app_with_time_to_spare():
    stuck = {"threads": [ThreadReport(0, "running", uptime_seconds=7)], "activities": {}}
    overview = over_ten_seconds(a={}, b=stuck)
    assert overview.verdict is None
    assert [gap.partition(".")[0] for gap in overview.gaps] == ["Thread 0 of b has stopped reporting"]


def test_one_full_thread_among_idle_ones_has_a_bottleneck():
    def of_four_threads(at):
        threads = [
            ThreadReport(n, "running", uptime_seconds=at, busy_seconds=at * (n == 0)) for n in range(4)
        ]
        return {"a": inspection("a", at, score=1, threads=threads)}

    across_instances = over_ten_seconds(a={"score": 1}, b={}, c={}).verdict
    for verdict in (combine(of_four_threads(20), of_four_threads(10)).verdict, across_instances):
        assert verdict.bottleneck == "score"
        assert "hot key" in verdict.sentence
    assert "100% of the threads' time on a." in across_instances.sentence


@pytest.mark.parametrize(("behind", "bottleneck"), [(1, None), (30, "score")])
def test_a_thread_with_some_time_to_spare_has_a_bottleneck_only_if_it_falls_behind(behind, bottleneck):
    overview = over_ten_seconds(a={"score": 0.7, "threads": reading("orders", 0, 5, 50, behind)})
    assert overview.verdict.bottleneck == bottleneck


def test_the_partition_that_fills_a_thread_is_named():
    def readings(at):
        [thread], [other] = reading("orders", 1, 0, 0), reading("orders", 2, 0, 0)
        # The first has worked more since its start, and less lately.
        thread.tasks = [replace(thread.tasks[0], busy_seconds=99), replace(other.tasks[0], busy_seconds=at)]
        return {"a": inspection("a", at, score=1, threads=[thread]), "b": inspection("b", at)}

    assert combine(readings(20), readings(10)).verdict.sentence.endswith("reads partition 2 of orders.")


def test_calls_at_their_limit_are_the_bottleneck_though_the_thread_waits():
    def one_of_two_threads(at):
        outside = {STEPS[1].label: OutsideReport(seconds=0.9 * at)}
        threads = [ThreadReport(0, "running", uptime_seconds=at, outside=outside), ThreadReport(1, "running")]
        return {"a": inspection("a", at, calls=0.9, threads=threads)}

    for overview in (over_ten_seconds(a={"calls": 0.9}), combine(*map(one_of_two_threads, (20, 10)))):
        assert overview.verdict.bottleneck == "score"
        assert "90% of their concurrency" in overview.verdict.sentence
    assert over_ten_seconds(a={"calls": 0.2}).verdict.bottleneck is None


def test_no_step_is_blamed_for_slow_commits():
    now, before = (
        {"a": inspection(at=at, score=0.1, activities={"committing": 0.9 * at})} for at in (20, 10)
    )
    verdict = combine(now, before).verdict
    assert (verdict.bottleneck, "committing takes 90%" in verdict.sentence) == (None, True)


def test_hot_keys_are_weighed_by_rate_and_rows_and_failures_are_merged():
    overview = over_ten_seconds(
        a={
            "hot_keys": {"count": [HotKeys(10, 1000, [HotKey('"x"', 600, 0), HotKey('"y"', 200, 0)])]},
            "large_rows": {"count": [LargeRow("counts", 0, '"x"', 5)]},
            "failures": [Failure("score", "KeyError", 2, 1, cause="old"), Failure(None, "Hung", 1, 2)],
        },
        b={
            "hot_keys": {"count": [HotKeys(1, 100, [HotKey('"x"', 80, 1)]), HotKeys(0, 0, [])]},
            "large_rows": {"count": [LargeRow("counts", 1, '"z"', 9)]},
            "failures": [Failure("score", "KeyError", 3, 5, cause="new")],
        },
    )
    count = overview.steps[2]
    keys = [(key.key, key.share, key.rate, key.partition) for key in count.hot_keys]
    assert keys == [('"x"', 0.7, 140, None), ('"y"', 0.1, 20, 0)]
    assert [row.size for row in count.large_rows] == [9, 5]
    assert [(each.kind, each.count, each.cause) for each in overview.failures] == [
        ("KeyError", 5, "new"),
        ("Hung", 1, None),
    ]


def wait_behind_a_repartition(sender, upstream, repartition=("moved", 0, 5, 5)):
    """The step runs on one instance, and the sender that may hold it on another."""
    return (
        over_ten_seconds(
            a={
                "clocks": {"count": [Clock(0, 5000, True, topic="moved", due=65_000)]},
                "senders": {"moved": [Clock(0, 90_000, True, topic="orders")]},
                "threads": reading(*repartition),
            },
            b={"senders": {"moved": [sender]}, "threads": reading("orders", 2, *upstream)},
        )
        .steps[2]
        .wait
    )


@pytest.mark.parametrize(
    ("changes", "upstream", "cause", "words"),
    [
        (
            {},
            (7, 7),
            "quiet",
            "which has no new records. Write to that partition, or set watermark.idleAfter",
        ),
        ({"has_idle_after": True}, (7, 7), "quiet", "once that partition has been silent for idleAfter"),
        ({"time": None}, (0, 0), "empty", "which has had no record"),
        ({}, (7, 507, 30), "backlog", "where the app is 500 records (30 s) behind"),
        ({"delay": 2000}, (7, 9), "moving", "less the delay of 2 s"),
    ],
)
def test_a_clock_is_followed_upstream_to_the_users_partition(changes, upstream, cause, words):
    wait = wait_behind_a_repartition(replace(Clock(2, 5000, True, topic="orders"), **changes), upstream)
    assert (wait.holder.topic, wait.holder.partition, wait.cause) == ("orders", 2, cause)
    assert wait.sentence.startswith("The watermark is at 1970-01-01 00:00:05 UTC, 60 s short of")
    assert "partition 2 of orders" in wait.sentence
    assert words in wait.sentence
    assert wait.behind_seconds == 1025


def test_neither_an_idle_sender_nor_one_that_is_ahead_of_a_backlog_is_blamed():
    idle = wait_behind_a_repartition(Clock(2, 1, True, is_idle=True, topic="orders"), (7, 7))
    assert (idle.holder.topic, idle.holder.partition) == ("orders", 0)
    behind = wait_behind_a_repartition(
        Clock(2, 80_000, True, topic="orders"), (7, 7), ("moved", 0, 5, 905, 60)
    )
    assert (behind.holder.topic, behind.cause) == ("moved", "backlog")


def test_a_repartition_is_not_blamed_for_waiting_on_a_sender_that_is_behind():
    wait = wait_behind_a_repartition(
        Clock(2, 7000, True, topic="orders"), (7, 507, 11), ("moved", 0, 5, 205, 14)
    )
    assert (wait.holder.topic, wait.holder.partition, wait.cause) == ("orders", 2, "backlog")


def test_the_others_are_not_blamed_while_the_sender_that_holds_it_moves_or_is_parked():
    now = {
        "a": {
            "clocks": {"count": [Clock(0, 5000, True, topic="moved")]},
            "senders": {"moved": [Clock(0, 90_000, True, topic="orders")]},
            "threads": reading("orders", 0, 5, 900, 60, total_tasks=2),
        }
    }
    arrived = reading("orders", 2, 7, 7)
    parked = [ThreadReport(0, "running", parked=[ParkedReport("0_2", 1, Problem("RecordFailed", ""))])]
    for others in ({}, {"b": {"threads": arrived}}, {"b": {"threads": parked}}):
        overview = over_ten_seconds(**now, **others)
        assert overview.gaps == ([] if others else ["This covers only 1 of the app's 2 tasks."])
        wait = overview.steps[2].wait
        assert (wait.holder.topic, wait.cause) == ("moved", "unheard")
        assert "orders" not in wait.sentence


def wait_among(*clocks):
    return over_ten_seconds(a={"clocks": {"count": list(clocks)}}).steps[2].wait


def test_stream_time_is_a_tasks_own_and_an_empty_task_holds_nothing():
    wait = wait_among(Clock(0, None, False), Clock(1, 9000, False, topic="moved"), Clock(2, 9999, False))
    assert wait.sentence.startswith("Stream time in partition 1 is at")
    assert "give the source a watermark with idleAfter" in wait.sentence
    assert wait_among(Clock(0, None, True), Clock(1, 9000, True, due=9500)).clock.partition == 1


def test_senders_that_have_not_answered_are_not_guessed():
    wait = wait_among(Clock(0, None, True, topic="moved", step="score"))
    assert wait.cause == "unheard"
    assert "not all of those show a clock" in wait.sentence
    assert "still open in score" in wait.sentence
