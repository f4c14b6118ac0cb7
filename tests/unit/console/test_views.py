import msgspec
import pytest

from headrace._cli.ui.reading import watch
from headrace._cli.ui.reading.history import Timeline
from headrace._cli.ui.reading.urls import Urls
from headrace.model import inspection as shown
from headrace.model.report import CopyReport, ParkedReport, Problem
from tests.unit.console.stand_ins import TOKEN, Instance, visit


@pytest.fixture
def console(stack, instances):
    def start(token=TOKEN, instances=instances):
        source = Urls([each.url for each in instances], token)
        source.read()
        source.read()
        return source, visit(stack, source)

    return start


def test_an_app_has_its_rates_its_bottleneck_and_its_hot_key(instances, console):
    hot = shown.HotKeys(10, 1000, [shown.HotKey('"mega"', 700, 0), shown.HotKey('"small"', 50, 0)])
    instances[0].fields["hot_keys"] = {"count": [hot]}
    _, visitor = console()
    view = visitor.get("app", app="shop")
    row, nodes = view["head"]["app"], {node["step"]["id"]: node for node in view["nodes"]}
    assert (row["health"], row["lag"], row["rate"], row["runningTasks"]) == ("healthy", 10, 200, 2)
    assert view["head"]["freshness"]["state"] == "live"
    assert {"source": "read", "target": "score", "rate": 200, "records": 400} in view["links"]
    assert [step for step, node in nodes.items() if node["isBottleneck"]] == ["score"]
    assert (nodes["score"]["share"], nodes["count"]["hotShare"]) == pytest.approx((0.9, 0.7))
    assert [(each["kind"], each["step"]) for each in view["findings"]] == [
        ("bottleneck", "score"),
        ("hotKey", "count"),
    ]
    assert view["history"]["rate"] == [None, 200]

    step = visitor.get("step", app="shop", step="2")
    assert (step["node"]["step"]["code"], step["children"]) == ("value", ["count"])
    assert step["history"]["rateIn"] == [None, 200]
    assert visitor.get("step", app="shop", step="count")["hotKeys"][0]["key"] == '"mega"'
    assert visitor.get("step", 404, app="shop", step="gone")["reason"] == "NoSuchStep"
    assert TOKEN.encode() not in visitor.bodies


def test_a_key_that_is_hot_in_two_steps_is_one_finding_of_the_app_and_one_of_each_step(instances, console):
    hot = [shown.HotKeys(10, 1000, [shown.HotKey('"mega"', 700, 0)])]
    instances[0].fields["hot_keys"] = {"score": hot, "count": hot}
    _, visitor = console()
    assert [each["kind"] for each in visitor.get("app", app="shop")["findings"]] == ["bottleneck", "hotKey"]
    assert [each["kind"] for each in visitor.get("step", app="shop", step="count")["findings"]] == ["hotKey"]


def test_a_step_names_the_partition_that_holds_its_clock(instances, console):
    for each, time in zip(instances, (990_000, None), strict=True):
        clock = shown.Clock(each.partition, time, True, topic="orders", due=1_000_000)
        each.fields["clocks"] = {"score": [clock]}
    view = console()[1].get("step", app="shop", step="score")
    assert view["node"]["isHeldBack"]
    assert "held back by partition 1 of orders" in view["clock"]["text"]
    partitions = [(each["instance"], each["isSlowest"]) for each in view["clock"]["partitions"]]
    assert partitions == [("shop-0", False), ("shop-1", True)]


def test_instances_are_grouped_into_apps_and_the_sickest_comes_first(stack, instances, console):
    other, silent = Instance(stack, 0, application_id="till"), Instance(stack, 0)
    other.thread, silent.is_down = {"problem": Problem("MissingTopics", "orders is missing")}, True
    fleet = console(instances=[*instances, instances[0], silent, other])[1].get("fleet")
    assert [(row["id"], row["health"], row["instances"]) for row in fleet["apps"]] == [
        ("till", "failed", 1),
        (silent.url.removeprefix("http://"), "unreachable", 1),
        ("shop", "healthy", 2),
    ]


def test_part_of_an_app_never_passes_for_the_whole(instances, console):
    instances[0].fields["hot_keys"] = {"count": [shown.HotKeys(10, 100, [shown.HotKey('"alone"', 100, 0)])]}
    source, visitor = console()
    instances[1].is_down = True
    source.read()
    head = visitor.get("app", app="shop")["head"]
    assert (head["app"]["health"], head["app"]["lag"], head["app"]["rate"]) == ("degraded", None, None)
    assert head["freshness"]["state"] == "partial" and "shop-1 is left out" in head["freshness"]["why"]
    assert visitor.get("step", app="shop", step="score")["history"]["rateIn"][-2:] == [200, None]
    count = visitor.get("step", app="shop", step="count")
    assert (count["findings"], count["hotKeys"][0]["share"], count["hotKeys"][0]["rate"]) == ([], None, 10)
    assert "no answer" in visitor.get("placement", app="shop")["instances"][1]["silence"]

    row = console(instances=instances[:1])[1].get("fleet")["apps"][0]
    assert (row["reason"], row["lag"], row["rate"]) == ("TasksElsewhere", None, None)


def test_an_app_that_stops_answering_is_stale_until_it_is_back(instances, console):
    source, visitor = console()
    read_at = visitor.get("app", app="shop")["head"]["freshness"]["readAt"]
    for each in instances:
        each.is_down = True
    source.read()
    view = visitor.get("app", app="shop")
    freshness = view["head"]["freshness"]
    assert (freshness["state"], freshness["readAt"], len(view["nodes"])) == ("stale", read_at, 3)
    assert (view["head"]["app"]["health"], view["history"]["lag"]) == ("unreachable", [10, 10, None])
    assert visitor.get("fleet")["freshness"]["state"] == "stale"
    assert "no answer" in visitor.get("tail", 503, app="shop", listener="l", step="score")["message"]
    for each in instances:
        each.is_down = False
    source.read()
    assert visitor.get("app", app="shop")["head"]["freshness"]["state"] == "live"


def test_figures_that_nothing_renews_turn_stale(console, monkeypatch):
    _, visitor = console()
    monkeypatch.setattr(watch, "STALE_AFTER_S", -1)
    assert visitor.get("app", app="shop")["head"]["freshness"]["state"] == "stale"


def test_an_older_release_shows_what_it_has(instances, console):
    for each in instances:
        each.is_older = True
    _, visitor = console()
    [row] = visitor.get("fleet")["apps"]
    assert (row["health"], row["lag"]) == ("healthy", 10) and row["rate"] > 0
    view = visitor.get("app", app=row["id"])
    assert view["nodes"] == [] and "older release" in view["head"]["freshness"]["why"]
    assert len(visitor.get("placement", app=row["id"])["instances"][0]["threads"][0]["tasks"]) == 1


@pytest.mark.parametrize(
    ("token", "has_queries", "words"),
    [
        (None, True, "Set HEADRACE_QUERY_TOKEN"),
        ("wrong", True, "refused the token"),
        (None, False, "are off"),
    ],
)
def test_without_the_token_the_figures_are_shown_and_the_rest_says_why_not(
    instances, console, token, has_queries, words
):
    for each in instances:
        each.fields["has_queries"] = has_queries
    _, visitor = console(token)
    view = visitor.get("step", app="shop", step="score")
    assert words in view["head"]["locked"]
    assert (view["node"]["rateIn"], view["node"]["step"]["code"]) == (200, None)
    assert words in visitor.get("tail", 403, app="shop", listener="l", step="score")["message"]
    assert words in visitor.get("store", 403, app="shop", store="counts")["message"]


def test_an_instance_with_another_token_is_named_as_left_out(instances, console):
    instances[1].token = "an older one"
    head = console()[1].get("app", app="shop")["head"]
    assert head["locked"] is None
    assert "leave out shop-1. shop-1 refused the token" in head["notices"][0]["text"]


def test_live_records_are_merged_and_an_instance_that_refuses_is_named(instances, console):
    for each, times in zip(instances, ((1, 3), (2,)), strict=True):
        each.routes["/tail"] = 200, shown.Tail([shown.Trace(at, 0, None, None, []) for at in times], 1)
    _, visitor = console()
    tail = visitor.get("tail", app="shop", listener="l", step="score", key="a&b", other="x")
    assert ([trace["at"] for trace in tail["traces"]], tail["missed"]) == ([1, 2, 3], 2)
    assert instances[0].requests[-1][1] == {"listener": "l", "step": "score", "key": "a&b"}

    instances[1].routes["/tail"] = 429, {"reason": "TooManyListeners", "message": "too many"}
    assert visitor.get("tail", app="shop", listener="l", step="score")["silent"] == ["shop-1: too many"]
    instances[0].routes = instances[1].routes
    assert visitor.get("tail", 429, app="shop", listener="l", step="score")["message"] == "too many"


def test_a_stores_rows_come_as_text_so_that_no_number_is_rounded(instances, console):
    rows = [{"key": "a", "value": 2**63 + 1, "timestamp": 5, "partition": 1}]
    instances[0].routes["/stores/counts"] = 200, {"rows": rows, "next": "n"}
    page = console()[1].get("store", app="shop", store="counts", prefix="a", after="m", key="")
    assert page == {"rows": [rows[0] | {"key": '"a"', "value": "9223372036854775809"}], "next": "n"}
    assert instances[0].requests[-1][1] == {"prefix": "a", "after": "m"}


def test_a_profile_gives_the_time_of_a_library_to_the_line_that_called_it(instances, console):
    own, library = shown.Frame("risk", "app.py", 7, True, "model(x)"), shown.Frame("dot", "numpy.py", 1)
    stacks = [
        ("score", [own, library], 1),
        ("score", [own], 0.5),
        ("score", [library], 0.5),
        ("read", [own], 9),
    ]
    for each in instances:
        each.routes["/profile"] = 200, shown.Profile(2, [shown.Stack(0, *stack) for stack in stacks])
    view = console()[1].get("profile", app="shop", step="score")
    assert [(line["place"], line["share"]) for line in view["lines"]] == [
        ("app.py:7", 0.75),
        ("numpy.py:1", 0.25),
    ]


def test_placement_and_failures_show_copies_moves_parked_tasks_and_causes(instances, console):
    instances[1].thread = {
        "copies": [CopyReport("0_0", "incoming", False, 1200), CopyReport("1_0", "standby", True, 0)],
        "parked": [ParkedReport("1_1", 3, Problem("RecordFailed", "KeyError"), 40)],
    }
    for each in instances:
        failure = shown.Failure("score", "KeyError at app.py:3", 2, each.partition, traceback=each.name)
        each.fields |= {"failures": [failure], "on_error": "deadLetter", "dead_letter_topic": "dead"}
    _, visitor = console()
    view = visitor.get("placement", app="shop")
    second = view["instances"][1]
    tasks = second["threads"][0]["tasks"]
    assert [task["role"] for task in tasks] == ["running", "parked", "incoming", "standby"]
    assert (second["lag"], second["load"], tasks[0]["rate"], tasks[0]["load"]) == pytest.approx(
        (45, 0.9, 100, 0.8)
    )
    assert [(move["task"], move["source"], move["target"]) for move in view["moves"]] == [
        ("0_0", "shop-0", "shop-1")
    ]

    view = visitor.get("failures", app="shop")
    assert [(each["count"], each["traceback"]) for each in view["failures"]] == [(4, "shop-1")]
    assert view["deadLetterTopic"] == "dead" and view["command"].startswith("headrace dead-letters list")
    assert [each["text"] for each in view["problems"]] == [
        "Task 1_1 is parked on shop-1: RecordFailed: KeyError"
    ]


def test_the_graph_of_200_steps_comes_without_their_code(instances, console):
    steps = [
        shown.Step(f"s{n}", f"step {n}", n, "map", [f"s{n - 1}"][:n], code="x" * 2000) for n in range(200)
    ]
    for each in instances:
        each.fields["steps"] = steps
    view = console()[1].get("app", app="shop")
    assert (len(view["nodes"]), len(view["links"])) == (200, 199)
    assert len(msgspec.json.encode(view)) < 150_000


@pytest.mark.parametrize(("change", "trend"), [(500, "rising"), (-500, "falling"), (5, "steady")])
def test_the_trend_follows_the_lag(instances, console, change, trend):
    instances[0].lag = 5000
    source, visitor = console()
    assert visitor.get("fleet")["apps"][0]["trend"] is None
    for _ in range(6):
        instances[0].lag += change
        source.read()
    assert visitor.get("fleet")["apps"][0]["trend"] == trend


def test_a_history_keeps_only_its_latest_points():
    timeline = Timeline(2, points=3)
    for at in range(10):
        timeline.add(at, at * 2, None)
    assert timeline.read() == ([7, 8, 9], [[14, 16, 18], [None] * 3])
    assert timeline.read(1) == ([9], [[18], [None]])
