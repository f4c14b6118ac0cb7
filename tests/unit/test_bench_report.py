"""The ratios of `make bench`, their spreads, and what is drawn from them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.chart import ratio_chart
from benchmarks.published import PAGE, rewrite_block
from benchmarks.throughput.measurements import Figures
from benchmarks.throughput.ratios import Spread, ratio, summaries
from benchmarks.throughput.report import Results, chart, report
from benchmarks.throughput.run import RECORDED, redraw, write_outputs

OURS, THEIRS = ("map", "headrace"), ("map", "kafka-streams")


def runs_of(workload: str, system: str, *speeds: int, **more: object) -> list[Figures]:
    same = {"workload": workload, "system": system, "records": 600, "peak_rss_mb": 100, "verified": True}
    return [
        same | {"round": number, "records_per_cpu_s": speed, "records_per_s": speed} | more
        for number, speed in enumerate(speeds, 1)
    ]


def results_of(runs: list[Figures]) -> Results:
    return Results(machine="a machine", peers="some peers", scale=1, rounds=3, seconds=600, runs=runs)


def against_kafka_streams(*speeds: int) -> list[Figures]:
    return runs_of(*OURS, *speeds) + runs_of(*THEIRS, *[1000] * len(speeds))


def test_a_ratio_is_taken_within_each_round() -> None:
    runs = runs_of(*OURS, 110, 240, 390) + runs_of(*THEIRS, 100, 200, 300)[::-1]
    assert ratio(runs, OURS, THEIRS) == Spread(1.2, 1.1, 1.3, 3)


def test_a_system_that_did_not_run_or_was_wrong_gives_no_ratio() -> None:
    assert ratio(runs_of(*OURS, 100), OURS, THEIRS) is None
    runs = against_kafka_streams(2000, 2000, 2000)
    runs[1]["verified"] = False
    assert ratio(runs, OURS, THEIRS) is None
    assert "Headrace, YAML (**wrong output**)" in report(results_of(runs))


@pytest.mark.parametrize(
    ("speeds", "cell"),
    [
        ((1100, 1300, 1200), "1.20 (1.10 to 1.30)"),
        ((700, 900, 800), "0.80 (0.70 to 0.90)"),
        ((900, 1300, 1200), "1.20 (0.90 to 1.30), no winner"),
        ((1004, 1300, 1200), "1.20 (1.00 to 1.30), no winner"),
        ((2000, 3000), "2.50 (2.00 to 3.00), too few rounds to tell"),
        ((2000,), "2.00, too few rounds to tell"),
    ],
)
def test_the_report_says_when_there_is_no_winner(speeds: tuple[int, ...], cell: str) -> None:
    assert f"| `map` | {cell} |  |  |" in report(results_of(against_kafka_streams(*speeds)))


def test_the_report_has_each_comparison_the_right_way_up() -> None:
    runs = [
        *against_kafka_streams(2000, 2000, 2000),
        *runs_of("map", "headrace-python", 1500, 1500, 1500),
        *runs_of("map", "bare", 4000, 4000, 4000),
        *runs_of("map", "quix", 100, share=0.2),
        *runs_of("window", "headrace", 100, 100, 100),
        *runs_of("window-10x-keys", "headrace", 40, 40, 40),
        *(
            {"workload": "latency", "system": system, "round": number, "records_per_s": 500, **delays}
            for number in (1, 2, 3)
            for system, delays in (
                ("headrace", {"p50_ms": 100, "p99_ms": 100 * number}),
                ("kafka-streams", {"p50_ms": 150, "p99_ms": 200}),
            )
        ),
    ]
    text = report(results_of(runs))
    assert "| `map` | 2.00 (2.00 to 2.00) | 1.50 (1.50 to 1.50) | 0.75 (0.75 to 0.75) |" in text
    assert "YAML ÷ bare loop | 0.50 (" in text
    assert "the usual keys | 0.40 (" in text
    assert "at 500 records a second | 100 (100 to 100) | 150 (150 to 150) | 1.50 (1.50 to 1.50) |" in text
    assert "| 200 (100 to 300) | 200 (200 to 200) | 1.00 (0.67 to 2.00), no winner |" in text
    assert "Quix Streams, on 20% of the records" in text


def test_a_row_is_the_median_round_or_the_whole_of_a_run_in_stretches() -> None:
    runs = runs_of(*OURS, 100, 200, 600) + runs_of("bigstate", "headrace", 100, 200, 600, stretches=3)
    runs[-1]["peak_rss_mb"] = 500
    repeated, whole = summaries(runs)
    assert (repeated["records"], repeated["records_per_cpu_s"]) == (600, 200)
    assert (whole["records"], whole["records_per_cpu_s"], whole["peak_rss_mb"]) == (1800, 180, 500)


def test_variants_are_kept_apart_from_the_systems(tmp_path: Path) -> None:
    runs = runs_of("map", "headrace-python", 1, 2, 3) + runs_of("map", "headrace-2-threads", 5)
    write_outputs(results_of(runs), tmp_path)
    rows, details = (
        json.loads((tmp_path / name).read_text()) for name in ("bench.json", "bench-details.json")
    )
    assert [row["system"] for row in rows + details] == ["headrace-python", "headrace-2-threads"]
    assert rows == [
        {
            "workload": "map",
            "system": "headrace-python",
            "records": 600,
            "records_per_cpu_s": 2,
            "records_per_s": 2,
            "peak_rss_mb": 100,
            "verified": True,
        }
    ]


def test_the_docs_are_drawn_from_the_recorded_run_alone(tmp_path: Path) -> None:
    results = results_of(against_kafka_streams(1100, 1300, 1200))
    recorded, page = tmp_path / "results.json", tmp_path / "page.md"
    recorded.write_text(json.dumps(results))
    rest = "<!-- /bench -->\n<!-- bench-outside -->\nkept\n<!-- /bench-outside -->\n"
    page.write_text(f"before\n<!-- bench -->\nold\n{rest}")
    for _ in range(2):
        redraw(recorded, page)
        assert page.read_text() == f"before\n<!-- bench -->\n\n{report(results)}\n\n{rest}"
    assert "1.20 (1.10 to 1.30)" in (tmp_path / "bench.svg").read_text()


@pytest.mark.skipif(not RECORDED.exists(), reason="no run has been recorded")
def test_the_docs_show_the_recorded_run() -> None:
    results = json.loads(RECORDED.read_text())
    assert report(results) in PAGE.read_text(), "Run `make bench BENCH_ARGS=--redraw`."
    assert PAGE.with_name("bench.svg").read_text() == chart(results["runs"])


def test_a_page_without_the_block_is_left_alone(tmp_path: Path) -> None:
    (page := tmp_path / "page.md").write_text("<!-- bench -->\nnever closed\n")
    with pytest.raises(ValueError, match="has no block"):
        rewrite_block("bench", "new", page)
    assert page.read_text() == "<!-- bench -->\nnever closed\n"


def test_a_chart_has_bars_in_proportion_and_a_colour_for_each_verdict() -> None:
    svg = ratio_chart(
        "a < b", [("R&D", "won", 2, 1.5, 4), ("R&D", "tied", 1, 0.5, 2), ("b", "lost", 0.5, 0.5, 0.5)]
    )
    bars = [shape for shape in ElementTree.fromstring(svg) if shape.get("height") == "16"]
    widths = [float(bar.attrib["width"]) for bar in bars]
    assert [width / widths[1] for width in widths] == [2, 1, 0.5]
    assert len({bar.get("fill") for bar in bars}) == 3
    ElementTree.fromstring(ratio_chart("nothing", []))
