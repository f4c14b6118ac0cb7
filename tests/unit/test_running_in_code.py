"""`Topology.run` on lists and files, and `headrace run` on a Python file."""

import pytest

from headrace import HeadraceError, RecordFailedError, ServiceUnavailable, Topology, Watermark, Windowed
from tests.harness.processes import run
from tests.samples import HEADRACE

APP = """
from headrace import Topology

counting = Topology()
counting.stream("in").map_values(lambda value: 6 // value).to("out")
"""


def totals():
    topology = Topology()
    sales = topology.stream("sales").map_values(lambda sale: sale["amount"])
    sales.group_by_key().reduce(lambda total, amount: total + amount, store="totals").to("totals")
    return topology


def test_a_list_and_a_file_give_the_same_results(tmp_path):
    sales = [{"shop": "a", "amount": 1}, {"shop": "b", "amount": 2}, {"shop": "a", "amount": 3}]
    (file := tmp_path / "sales.csv").write_text("\ufeffshop,amount\r\na,1\r\nb,2\r\na,3\r\n", "utf-8")
    pairs = ((sale["shop"], sale) for sale in sales)
    for results in (
        totals().run({"sales": sales}, key="shop"),
        totals().run({"sales": file}, key={"sales": "shop"}, partitions=3),
        totals().run({"sales": pairs}),
    ):
        assert results.table("totals") == {"a": 4, "b": 2}
    assert repr(results) == "Results(totals: 2 records)"


def test_items_may_have_times_and_windows_close_at_the_end():
    topology = Topology()
    clicks = topology.stream("clicks", watermark=Watermark("0s"))
    clicks.group_by_key().window("tumbling", size="1m").count(store="counts").to("out")
    results = topology.run({"clicks": [("k", 1, 5), ("k", 1, "1970-01-01T00:01:30Z")]})
    assert results.table("out") == {Windowed("k", 0, 60_000): 1, Windowed("k", 60_000, 120_000): 1}


@pytest.mark.parametrize(
    ("prices", "expected"), [([("tea", 1)], [1, 1]), ([("tea", 1, 5), ("tea", 2, 15)], [1, 2])]
)
def test_a_table_meets_the_stream_by_time_or_is_there_from_the_start(prices, expected):
    topology = Topology()
    table = topology.table("prices", store="prices")
    topology.stream("orders").join(table, lambda order, price: price).to("out")
    results = topology.run({"orders": [("tea", {}, 10), ("tea", {}, 20)], "prices": prices})
    assert results.values("out") == expected


def test_fields_of_a_spec_apply():
    sales = [("a", {"amount": 1}), ("a", {})]
    with pytest.raises(RecordFailedError, match="while reading sales:2"):
        totals().run({"sales": sales})
    results = totals().run({"sales": sales}, on_error={"dead_letter_topic": "dead"})
    assert (results.table("totals"), len(results["dead"])) == ({"a": 1}, 1)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ([[1, 2]], {}, "give the inputs by topic"),
        ([{"sale": []}], {}, "no input topic 'sale'.*sales"),
        ([{"sales": {"a": 1}}], {}, "the input sales is a dict"),
        ([{"sales": [(1, 2, 3, 4)]}], {}, "sales:1: a tuple is a"),
        ([{"sales": [(1,)]}], {}, "sales:1: a tuple is a"),
        ([{"sales": "absent.csv"}], {}, "absent.csv: No such file"),
        ([{"sales": []}], {"threads": 2}, "threads is for a run on Kafka"),
        ([{"sales": []}], {"on_eror": "skip"}, "onError"),
        ([], {}, "give inputs to run on lists or files, or bootstrap_servers"),
    ],
)
def test_mistakes_are_named(arguments, options, cause):
    with pytest.raises(HeadraceError, match=cause):
        totals().run(*arguments, **options)


def test_an_outage_that_ends_a_run_is_an_error_that_a_script_can_catch():
    def away(value):
        raise ServiceUnavailable("it is down")

    topology = Topology()
    topology.stream("in").map_values(away).to("out")
    with pytest.raises(HeadraceError, match=r"it is down \(while reading in:1\)"):
        topology.run({"in": [1]}, on_error="skip")


def test_the_command_runs_a_python_file(tmp_path):
    (tmp_path / "divide.py").write_text(APP)
    (tmp_path / "in.jsonl").write_text("2\n0\n3\n")
    done = run(HEADRACE, "run", "divide.py", "--input", "in=in.jsonl", "--set", "onError=skip", cwd=tmp_path)
    assert [line.split('"value": ')[1][0] for line in done.stdout.splitlines()] == ["3", "2"]
    assert "give --bootstrap-servers" in run(HEADRACE, "run", "divide.py", cwd=tmp_path, check=False).stderr


def test_a_file_that_starts_itself_when_imported_is_told_why_not(tmp_path):
    (tmp_path / "eager.py").write_text(f"{APP}counting.run(bootstrap_servers='127.0.0.1:1')")
    done = run(HEADRACE, "explain", "eager.py", cwd=tmp_path, check=False)
    assert 'put that under `if __name__ == "__main__":`' in done.stderr


def test_a_misspelt_parquet_column_is_warned_of(tmp_path, caplog):
    topology = Topology()
    files = {"path": tmp_path, "format": "parquet", "columns": {"ammount": "int64"}}
    topology.stream("in").sink(files=files, store="saved")
    topology.run({"in": [{"amount": 1}]})
    assert "has a column 'ammount'" in caplog.text and "amount" in caplog.text.partition("no such field")[2]
