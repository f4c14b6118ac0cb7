"""What the Nexmark benchmark says of its runs."""

import json
from xml.etree import ElementTree

from benchmarks.nexmark.report import chart, draw, summary


def run(query, system, per_cpu_s, number=0, **more):
    figures = {"records_per_cpu_s": per_cpu_s, "records_per_s": 1500, "peak_mb": 300, "verified": True}
    return {"workload": query, "system": system, "run": number, **figures, **more}


def both(query, ours, theirs, number=0):
    return [run(query, "headrace", ours, number), run(query, "flink", theirs, number)]


ROWS = [*both("q0", 8000, 1000), *both("q1", 1000, 2000)]


def test_the_headline_is_the_geometric_mean_and_the_lowest_query():
    text = summary(ROWS)

    assert "geometric mean of 2 queries: **2.00**" in text
    assert "The lowest is q1, at **0.50**" in text
    assert "| q0 | 8.00 | 8,000 | 1,000 | 1,500 | 1,500 | 300 | 300 |" in text


def test_a_ratio_is_taken_within_each_round():
    rows = [*both("q0", 100, 100), *both("q0", 600, 200, 1), *both("q0", 200, 50, 2)]

    assert "| q0 | 3.00 (1.00 to 4.00) | 200 | 100 |" in summary(rows)


def test_a_query_that_failed_or_was_wrong_is_named_and_has_no_ratio():
    failed = {"records_per_s": None, "peak_mb": None, "verified": False, "error": "No plan."}
    rows = [*ROWS, run("q2", "headrace", 9000, verified=False), run("q2", "flink", 1)]
    rows += [run("q3", "headrace", 9000), run("q3", "flink", None, **failed)]

    text = summary(rows)

    assert "geometric mean of 2 queries: **2.00**" in text
    assert "Headrace gave a wrong answer to q2" in text
    assert "Flink could not run q3**, so it has no ratio: No plan." in text
    assert "Every query ran" not in text
    assert "q2" not in chart(rows)


def test_one_system_alone_has_figures_but_no_headline():
    text = summary([run("q5", "headrace", 4000)])

    assert "| q5 |  | 4,000 |  |" in text
    assert "geometric" not in text


def test_the_queries_that_are_not_like_the_rest_are_named():
    text = summary([row for query in ("q6", "q10", "q12") for row in both(query, 1, 1)])

    assert all(words in text for words in ("SQL for q6", "q10 to files", "q12 has windows of the wall clock"))


def test_commits_that_fell_behind_their_interval_are_named():
    rows = [run("q4", "headrace", 1, seconds=20, commits=19), run("q4", "flink", 1, seconds=20, commits=9)]

    assert "Flink's commits were on average over 1.5 s apart in q4." in summary(rows)
    assert "Headrace's commits" not in summary(rows)


def test_the_page_and_the_chart_are_drawn_from_the_recorded_run(tmp_path):
    recorded, page = tmp_path / "results.json", tmp_path / "performance.md"
    facts = {"machine": "a machine", "flink": "2.2.1", "events": 1000, "minutes": 20}
    recorded.write_text(json.dumps(facts | {"rows": ROWS}))
    page.write_text("Before\n<!-- bench-nexmark -->\nStale\n<!-- /bench-nexmark -->\nAfter\n")

    draw(recorded, page)

    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("After\n") and "Stale" not in text
    assert summary(ROWS) in text and "1,000 events" in text
    assert {"q0", "8.00", "q1", "0.50"} <= set(
        ElementTree.parse(tmp_path / "nexmark.svg").getroot().itertext()
    )
