"""`tail`, `profile` and the steps in `top`, against stand-ins for instances that misbehave."""

import contextlib
import io
import itertools
import json
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import msgspec
import pytest
from rich.console import Console

from headrace import HeadraceError
from headrace._cli.inspecting.client import Client, OlderReleaseError, RefusedError
from headrace._cli.inspecting.profile.command import profile
from headrace._cli.inspecting.sources import Urls
from headrace._cli.inspecting.tail import notices, polling
from headrace._cli.inspecting.tail.command import tail
from headrace._cli.inspecting.tail.formats import as_json, as_text
from headrace._cli.inspecting.tail.polling import Selection
from headrace._cli.kubectl import NoAnswerError
from headrace._cli.top.view import View
from headrace.model.inspection import (
    Frame,
    HotKey,
    HotKeys,
    Profile,
    Sighting,
    Stack,
    Step,
    StepTotals,
    Tail,
    Trace,
)
from tests.harness.json_server import json_server
from tests.unit.inspections import inspection

HOSTILE = "\x1b[2J\x9b\u202e</title><script>&[red]"
BUSY = 429, {"reason": "TooManyListeners", "message": "try later"}
OLDER = {"inspect": (404, "not found"), "status": inspection().report}


@pytest.fixture
def serve(monkeypatch):
    """Each route is an answer, a status with one, or a function of the parameters that gives either."""
    monkeypatch.setenv("HEADRACE_QUERY_TOKEN", "a-token-of-the-test")
    monkeypatch.setattr(polling, "_POLL_S", 0.01)

    def start(name="a", **routes):
        def answer(target, *_):
            url = urlsplit(target)
            found = ({"inspect": inspection(name)} | routes).get(url.path[1:], (404, "not found"))
            found = found(dict(parse_qsl(url.query))) if callable(found) else found
            status, content = found if isinstance(found, tuple) else (200, found)
            return status, msgspec.to_builtins(content)

        return servers.enter_context(json_server(answer))

    with contextlib.ExitStack() as servers:
        yield start


def trace(*sightings):
    return Trace(0, 1, "orders", 7, list(sightings))


def test_the_client_tells_a_refusal_from_an_older_release_and_from_another_program(serve):
    with pytest.raises(RefusedError) as refused:
        Client(serve(inspect=BUSY)).inspect()
    assert (refused.value.status, refused.value.reason) == (429, "TooManyListeners")
    with pytest.raises(OlderReleaseError):
        Client(serve(**OLDER)).inspect()
    for answer in ((404, "not found"), {"other": 1}, (302, "elsewhere")):
        with pytest.raises(NoAnswerError, match="is no Headrace instance"):
            Client(serve(inspect=answer)).inspect()


def test_a_path_shows_each_record_once_and_where_it_ends():
    path = trace(
        Sighting("read", "out", '"k"', "1", 0),
        Sighting("score", "in", '"k"', "1", 0),
        Sighting("score", "out", '"k"', "2", 0),
        Sighting("count", "in", '"k"', "2", 0),
        Sighting("count", "state", '"k"', "1", store="counts"),
        Sighting("big", "in", '"k"', "2", 0),
    )
    assert as_text("a", path).endswith(
        """  a  orders[1]@7
  read   out    "k"  1  at 1970-01-01 00:00:00 UTC
  score  out    "k"  2
  count  state  counts["k"]  (no row) -> 1
  big    in     (the same)"""
    )


def test_a_records_text_never_drives_the_terminal_and_json_keeps_it_exactly():
    text = json.dumps(HOSTILE, ensure_ascii=False)
    seen = trace(
        Sighting("s", "failed", text, '{"cut": "ab…', headers="1.00000000000000000001", cause=HOSTILE)
    )
    assert as_text(HOSTILE, seen).replace("\n", "").isprintable()
    line = as_json("a", seen)
    assert line.isprintable()
    (sighting,) = json.loads(line, parse_float=str)["sightings"]
    assert sighting == {
        "step": "s",
        "event": "failed",
        "key": HOSTILE,
        "valueText": '{"cut": "ab…',
        "headers": "1.00000000000000000001",
        "cause": HOSTILE,
    }


def test_tail_goes_on_through_an_outage_and_says_what_it_missed(serve, capsys):
    record = Tail([trace(Sighting("score", "in", '"k"', "1"))], missed=3)
    answers, asked = itertools.chain([Tail([]), BUSY, BUSY], itertools.repeat(record)), []
    flaky = serve("flaky", tail=lambda parameters: asked.append(parameters) or next(answers))
    tail(Urls([flaky]), Selection("2", "k", None, 5), True, 1, None)
    printed, told = capsys.readouterr()
    assert json.loads(printed)["instance"] == "flaky"
    assert [line.replace(flaky.removeprefix("http://"), "URL") for line in told.splitlines()] == [
        "Listening for the key k from score on, at most 5 a second for each thread.",
        "Records from URL are missing: TooManyListeners: try later",
        "URL is heard again.",
        "3 traces of this key were left out, to keep within --rate.",
    ]
    assert {(each["listener"], each["step"]) for each in asked} == {(asked[0]["listener"], "score")}


def test_tail_listens_to_an_instance_that_joins_and_says_once_that_nothing_has_come(
    serve, capsys, monkeypatch
):
    monkeypatch.setattr(polling, "_LIST_EVERY_S", 0)
    monkeypatch.setattr(notices, "_QUIET_S", 0)
    polls = []
    first = serve(tail=lambda _: polls.append(1) or Tail([]))
    source = Urls([first, serve("late", tail=Tail([trace(Sighting("score", "in"))]))])
    names = source.instances()
    source.instances = lambda: names if len(polls) > 2 else names[:1]
    tail(source, Selection(None, "7", None, 5), False, 1, None)
    printed, told = capsys.readouterr()
    assert "orders[1]@7" in printed
    assert told.count("No such record has come so far") == told.count("--key-type json") == 1


@pytest.mark.parametrize(
    ("routes", "step", "complaint"),
    [
        ({}, "scor", r"no step 'scor'.*: read \(step 1\), score \(step 2\), count \(step 3\)"),
        ({}, None, "give --step, --key or both.*read"),
        ({"tail": BUSY}, "counts", "TooManyListeners: try later"),
        ({"inspect": inspection(steps=[])}, "score", "no thread has loaded"),
        (OLDER, "score", "older release"),
    ],
)
def test_tail_stops_when_it_cannot_start(serve, routes, step, complaint):
    with pytest.raises(HeadraceError, match=complaint):
        tail(Urls([serve(**routes)]), Selection(step, None, None, 5), False, None, None)


@pytest.fixture
def sampled(serve):
    outer, line = Frame("outer", "app.py", 3, True), Frame("risk", "app.py", 9, True, HOSTILE)
    library = [Frame("loads", "/lib/json/decoder.py", depth) for depth in range(20)]
    start = Frame("bootstrap", "process.py", 1)
    working = [
        Stack(0, "score", [start, outer, line], 0.5),
        Stack(0, "score", [start, outer, line, *library], 1),
    ]
    waiting = [Stack(0, "fetching", [start, library[0]], 0.5), Stack(0, "calls and sinks", library[:1], 1)]
    return Urls([serve(profile=Profile(1, working)), serve("b", profile=Profile(1, waiting)), serve(**OLDER)])


def test_a_profile_adds_up_instances_and_gives_a_librarys_time_to_the_line_that_called_it(sampled, capsys):
    profile(sampled, 0.1, None)
    heading, steps, lines, stacks = capsys.readouterr().out.split("\n\n")
    assert heading.startswith("shop: 2 threads, sampled for 1.0 s\n")
    assert "is left out: OlderRelease" in heading
    assert [row.split()[0] for row in steps.splitlines()[1:]] == ["75.0%", "50.0%", "25.0%"]
    assert lines == "Your lines\n 75.0%  score  risk (app.py:9)  \\x1b[2J\\x9b\\u202e</title><script>&[red]"
    assert "... 12 more\n      * risk (app.py:9)" in stacks


def test_a_flame_graph_has_steps_as_roots_and_keeps_text_as_text(sampled, tmp_path):
    profile(sampled, 0.1, path := tmp_path / "flame.svg")
    svg = ElementTree.parse(path).getroot()
    assert {each.tag.partition("}")[2] for each in svg.iter()} == {
        "svg",
        "style",
        "rect",
        "text",
        "g",
        "title",
    }
    boxes = {box[0].text: box[1].attrib for box in svg.findall("{*}g")}
    step, idle = boxes["score: 75.0%"], boxes["fetching: 25.0%"]
    (line,) = [box for title, box in boxes.items() if "</title><script>&" in title]
    assert (step["class"], line["class"], line["width"]) == ("step", "users", step["width"])
    assert not any("bootstrap" in title for title in boxes)
    assert int(line["y"]) > int(step["y"]) == int(idle["y"])
    assert float(step["width"]) == 3 * float(idle["width"])
    with pytest.raises(HeadraceError, match="cannot write"):
        profile(sampled, 0.1, tmp_path / "absent/flame.svg")


def test_a_profile_of_no_thread_is_an_error(serve):
    with pytest.raises(HeadraceError, match=r"no thread was sampled.*thread 0 hangs"):
        profile(Urls([serve(profile=Profile(1, [], ["thread 0 hangs"]))]), 0.1, None)


@pytest.mark.parametrize(("on_a_terminal", "rows"), [(True, 12), (False, 200)])
def test_top_keeps_the_slowest_of_200_steps_in_sight(on_a_terminal, rows):
    steps = [Step(f"s{number}", f"step {number} (map)", number, "map") for number in range(200)]
    hot = {"s7": [HotKeys(1, 10, [HotKey(HOSTILE, 7, 3)])]}
    view, screen = View("app", on_a_terminal), io.StringIO()
    for at in (10, 20):
        totals = {"s150": StepTotals(100 * at, 50 * at, 0.9 * at)}
        view.update([], None, {"a": inspection(at=at, score=0.9, steps=steps, totals=totals, hot_keys=hot)})
    Console(file=screen, width=100, color_system=None).print(view)
    lines = [" ".join(line.split()) for line in screen.getvalue().splitlines()]
    assert sum(line.partition(" ")[0] in {step.id for step in steps} for line in lines) == rows
    assert "s150 100 50 90% 9 ms <- bottleneck" in lines
    assert any(line.startswith("and 188 more steps") for line in lines) == on_a_terminal
    assert r"\x1b[2J\x9b\u202e</title><script>&[red] s7 70% 7 #3" in lines
