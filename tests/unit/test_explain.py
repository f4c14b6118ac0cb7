import json
import re
import subprocess

import pytest

from tests.samples import HEADRACE, manifest

STEPS = """
    - {name: users, table: {topic: users, store: user-rows}}
    - {name: clicks, stream: {topic: clicks}}
    - join: {with: users, value: left}
    - filter: value
    - {name: by_page, groupBy: value}
    - count: {store: totals}
    - {from: by_page, window: {type: tumbling, size: 1m}}
    - count: {store: minutes}
    - to: {topic: out}
"""


@pytest.fixture
def headrace(tmp_path):
    (tmp_path / "app.json").write_text(json.dumps(manifest(STEPS, applicationId="a")))

    def run(command, *options):
        arguments = [HEADRACE, command, "app.json", *options]
        return subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path, check=True)

    return run


def test_the_text_names_sub_topologies_stores_and_internal_topics(headrace):
    lines = headrace("explain").stdout.splitlines()
    assert [line for line in lines if line.startswith("Sub")] == ["Sub-topology 0", "Sub-topology 1"]
    assert any("step 4 (filter) + step 5 (groupBy by_page)" in line for line in lines)
    assert lines[lines.index("Internal topics") + 1 :] == [
        "  a-slots",
        "  a-positions",
        "  a-control",
        "  a-requests",
        "  a-totals-repartition",
        "  a-user-rows-changelog (not needed if users is compacted)",
        "  a-totals-changelog",
        "  a-minutes-changelog",
    ]


def test_mermaid_connects_the_sub_topologies_and_keeps_names_as_text(headrace):
    chart = headrace("explain", "--format", "mermaid").stdout
    assert chart.startswith("flowchart TD\n")
    assert len(re.findall(r'--> topic\d+\[/"a-totals-repartition"/\]', chart)) == 1
    assert len(re.findall(r'topic\d+\[/"a-totals-repartition"/\] -->', chart)) == 2
    assert "by#95;page" in chart


def test_a_sample_shows_what_the_optimiser_saves(headrace, tmp_path):
    records = [{"topic": topic, "key": "ada", "value": "home"} for topic in ["users", *["clicks"] * 100]]
    (tmp_path / "sample.jsonl").write_text("\n".join(map(json.dumps, records)))
    *_, on, off = (
        line.split() for line in headrace("explain", "--records", "sample.jsonl").stdout.splitlines()
    )
    internal_on, internal_off = (int(row[2].replace(",", "")) for row in (on, off))
    assert (on[0], off[0], on[3]) == ("optimised", "unoptimised", off[3])
    assert internal_off > 1.8 * internal_on


def test_validate_warns_of_windows_that_never_close(headrace):
    assert (
        "warning: app.json:1: step 8 (count): with no grace and no watermark" in headrace("validate").stderr
    )
