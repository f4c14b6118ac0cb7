import io
import socket

import pytest
from rich.console import Console

from headrace import HeadraceError
from headrace._cli import units
from headrace._cli.top import readings
from headrace._cli.top.readings import AppFigures, Figures, Reading, read
from headrace._cli.top.view import View
from headrace._cli.top.watch import watch


class Page:
    def __init__(self, **samples):
        samples = {"start_time_seconds": 1, "ready": 1, **samples}
        self.text = "".join(f"headrace_{name} {value}\n" for name, value in samples.items())

    def get(self, instance, path):
        return self.text


def lagging(partition, lag):
    return read(Page(**{f'lag_records{{topic="t",partition="{partition}"}}': lag, "tasks": 1}), "pod", None)


def test_a_rate_is_the_increase_over_the_time_and_unknown_across_a_restart(monkeypatch):
    def at(time, before, **samples):
        monkeypatch.setattr(readings.time, "monotonic", lambda: time)
        return read(Page(**samples), "pod", before)

    first = at(10, None, commits_total=100)
    second = at(14, first, commits_total=120)
    restarted = at(18, second, commits_total=3, start_time_seconds=2)
    assert [Figures([each]).rate("commits_total") for each in (first, second, restarted)] == [None, 5, None]


def test_lag_counts_a_moving_partition_once_and_is_unknown_if_any_part_is():
    known = [lagging(0, 5), lagging(1, 30), lagging(1, 30)]
    assert (Figures(known).lag(), Figures(known).slowest_partition()) == (35, 1)
    for unknown in (Reading("silent"), read(Page(ready=0), "pod", None), read(Page(tasks=1), "pod", None)):
        assert Figures([*known, unknown]).lag() is None


def test_a_sparkline_starts_at_zero_and_leaves_gaps():
    assert units.sparkline([0, 1, None, 500, 1000]) == "▁▂ ▅█"
    assert units.sparkline([0, 0, None, -3]) == "▁▁ ▁"
    assert units.sparkline([0, 7], ascii_only=True) == "_#"


def test_figures_are_short():
    assert [units.number(n) for n in (0, 2.54, 999.7, 12_345, 4e8)] == ["0", "2.5", "1k", "12.3k", "400M"]
    assert [units.duration(s) for s in (0, 0.0123, 90, 600, 9e5)] == [
        "0",
        "12 ms",
        "90 s",
        "10 min",
        "10.4 d",
    ]
    assert units.size(1536) == "1.5 KiB"


def test_text_from_a_record_stays_text():
    view, screen = View("app", sparklines=True), io.StringIO()
    view.update([Reading("[red]pod", problems=["[bold]x[/] \x1b[2J :smile:"])], None)
    Console(file=screen, width=100, color_system=None).print(view)
    assert r"[red]pod: [bold]x[/] \x1b[2J :smile:" in screen.getvalue()


def test_standbys_moves_and_parked_tasks_get_a_table_only_while_there_are_any():
    def rows(**samples):
        view, screen = View("app", sparklines=False), io.StringIO()
        view.update([read(Page(**samples), "pod", None)], None)
        Console(file=screen, width=100, color_system=None).print(view)
        return [" ".join(line.split()) for line in screen.getvalue().splitlines()]

    samples = {
        'standby_tasks{state="warm"}': 3,
        'standby_tasks{state="cold"}': 1,
        "standby_lag_records": 1500,
        "standby_disk_bytes": 2048,
        "incoming_tasks": 4,
        'tasks{state="parked"}': 5,
        'tasks{state="running"}': 6,
    }
    header = "INSTANCE WARM COLD STANDBY LAG STANDBY DISK INCOMING PARKED"
    assert rows(**samples)[-2:] == [header, "pod 3 1 1.5k 2 KiB 4 5"]
    assert header not in rows(**dict.fromkeys(samples, 0))


def test_another_programs_metrics_are_not_taken_for_an_instances():
    page = Page()
    for page.text in ("go_goroutines 7\n", "<html>no</html>"):
        assert read(page, "pod", None).problems == ["it is not a Headrace instance"]


@pytest.fixture
def closed_address(monkeypatch):
    """A port that the test holds, and does not listen on."""
    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("targets", "namespace", "complaint"),
    [
        ("one two", None, "give one StreamApp's name"),
        ("{}", None, "such as http://"),
        ("http://{}", "shop", "not with URLs"),
        ("orders", None, "kubectl is not on PATH"),
        ("http://{}", None, "no answer: .*refused"),
    ],
)
def test_wrong_targets_are_refused(targets, namespace, complaint, closed_address, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HeadraceError, match=complaint):
        watch(targets.format(closed_address).split(), namespace, None, 1, 1)


def test_the_apps_lag_is_unknown_while_a_partition_is_with_no_instance_that_answers():
    def holding(partition):
        return read(
            Page(**{f'lag_records{{topic="t",partition="{partition}"}}': 5, "input_partitions": 2}),
            "pod",
            None,
        )

    assert AppFigures([holding(0)]).lag() is None
    assert (Figures([holding(0)]).lag(), AppFigures([holding(0), holding(1)]).lag()) == (5, 10)
