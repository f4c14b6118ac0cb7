import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from headrace import HeadraceError
from tests.samples import BOOK, HEADRACE, WORDCOUNT, manifest
from tests.unit.embedded import run_command, run_records

ROWS = [{"city": "Zürich", "zip": "08001", "rain": 1.5}, {"city": "a;b, c", "zip": "7", "rain": None}]


@pytest.fixture
def records_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content, *options, serde="json", step="value", **spec):
        steps = [{"stream": {"topic": "in", "value": serde}}, {"mapValues": step}, {"to": {"topic": "out"}}]
        Path("app.json").write_text(json.dumps(manifest(steps, **spec)))
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run_command("run", "app.json", "--input", f"in={name}", *options)

    return read


@pytest.fixture
def values_of(records_of):
    return lambda *arguments, **options: [record["value"] for record in records_of(*arguments, **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'city,zip,rain\nZürich,08001,1.5\n"a;b, c",7,\n'),
        ("a.CSV", '\ufeffcity;zip;rain;\r\nZürich;08001;1,5;\r\n;;;\r\n\r\n"a;b, c";7;;'),
        ("a.csv", 'sep=;\rcity; zip; rain\rZu\u0308rich ; 08001; 1.50\r"a;b, c"; 7; n/a\r'),
        ("a.tsv", "\ncity\tzip\train\n---\t\t-\nZürich\t08001\t15E-1\na;b, c\t7\t\n"),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(values_of, name, content):
    assert values_of(name, content) == ROWS


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234.5", "2,000", "\u22123"], [], [1234.5, 2000, -3]),
        (["1.234,5", "2.000"], [], [1234.5, 2000]),
        (["1\u00a0234,5"], [], [1234.5]),
        (["1.234"], [], [1.234]),
        (["1.234"], ["--decimal-mark", ","], [1234]),
        (["1,234"], ["--decimal-mark", "."], [1234]),
        (["TRUE", "false"], [], [True, False]),
        (["Dune", "Emma", "1984"], [], ["Dune", "Emma", "1984"]),
        (["NA", "NO"], [], ["NA", "NO"]),
        (["1", "2"], ["--type", "a:string"], ["1", "2"]),
        (["007", "8.0"], ["--type", "in=a:int"], [7, 8]),
        (["7"], ["--type", "a:float"], [7.0]),
        (["yes", "0"], ["--type", "a:bool"], [True, False]),
        (["[1, 2]", "null"], ["--type", "a:json"], [[1, 2], None]),
        (["x" * 200_000], [], ["x" * 200_000]),
    ],
    ids=range(15),
)
def test_a_column_has_one_type(values_of, cells, options, values):
    rows = values_of("a.csv", "a;b\n" + "".join(f"{cell};x\n" for cell in cells), *options)
    assert repr([row["a"] for row in rows]) == repr(values)


def test_text_lines_stay_text(values_of):
    lines = values_of("a.txt", '\ufeff1\r\n"two"\n\na\u2028e\u0301', serde="string")
    assert lines == ["1", '"two"', "", "a\u2028é"]


def test_a_field_can_be_the_key(records_of):
    rows = records_of("a.txt", "id,n\n007,1\n12,2\n", "--key", "id", "--input-format", "csv")
    lines = records_of("a.jsonl", '{"user": {"id": 5}}\n{}\n', "--key", "in=user.id")
    assert [record["key"] for record in rows + lines] == ["007", "12", "5", None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Rainfall\ncity,rain\nBern,1\n", "a.csv:2: .* no title above it"),
        ("a.csv", "Rainfall\ncity;rain\nBern;1\n", "title"),
        ("a.csv", "Rainfall,\ncity,rain\nBern,1\n", "title"),
        ("a.csv", "city,rain\n,mm\nBern,1\n", "a.csv:2: rain is 'mm', not a number.* units"),
        ("a.csv", "city,rain\nBern,1\nTotal,1\n\n", "a.csv:3: this looks like a row of totals"),
        ("a.csv", "a,b\n" + "1,2\n" * 1500 + "1,#REF!\n", "a.csv:1502: b is '#REF!'.* --type b:string"),
        ("a.csv", "city;rain\nBern;1,500\n", "a.csv:2: rain is '1,500', where the comma may mark"),
        ("a.csv", "a,a\n1,2\n", "a.csv:1: the header names 'a' twice"),
        ("a.csv", 'a,b\n"x\ny",1\n1\n', "a.csv:4: this row has 1 fields"),
        ("a.csv", 'a,b\n"x,1\ny,2\n', "a.csv:2: a quote in this row is not closed"),
        ("a.csv", "```csv\na,b\n```", "code fence"),
        ("a.csv", "a,b\n".encode("utf-16"), "a.csv:1: this is not UTF-8 text"),
        ("a.txt", b"1\ncaf\xe9\n", "a.txt:2: this is not UTF-8 text"),
        ("a.txt", "1" * 2_000_000, "a.txt:1: a line may have at most"),
        ("a.json", "[\n 1\n]", "a.json:1: this JSON spans several lines"),
        ("a.jsonl", "1\n\n{oops\n", "cannot read the value as json.*while reading a.jsonl:3"),
    ],
    ids=range(16),
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(values_of, name, content, message):
    with pytest.raises(HeadraceError, match=message):
        values_of(name, content)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--key=citty", "no field 'citty' .did you mean 'city'"),
        ("--key=inn=city", "no --input is for 'inn'"),
        ("--type=Rain:int", "no column 'Rain' .did you mean 'rain'"),
        ("--type=rain:int", "a.csv:2: rain is '1.5', not a whole number"),
        ("--type=rain:real", "the types are string, int"),
    ],
)
def test_a_wrong_declaration_is_refused(values_of, option, message):
    with pytest.raises(HeadraceError, match=message):
        values_of("a.csv", "city,rain\nBern,1.5\n", option)


def test_doubts_are_warnings_and_a_summary_closes_the_run(values_of, capsys):
    table = "City,rain\nBern,1\nOslo,lots\nRome,2\n"
    assert values_of("a.csv", table, step="[value.city, value.rain + 1]", onError="skip") == [
        [None, 2],
        [None, 3],
    ]
    said = capsys.readouterr().err.splitlines()
    assert said[0] == "warning: a.csv:2: the topology reads the field 'city', and the header spells it 'City'"
    assert said[1].startswith("warning: a.csv:3: rain is 'lots', not a number, and stays text")
    assert said[-2] == "warning: step 2 (mapValues): 1 record failed"
    assert said[-1].startswith("Read 3 records from a.csv; wrote 2 to out; took ")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"topic": "inn"}, ":1: the topology does not read the topic 'inn' .did you mean 'in'"),
        ({"topic": "in", "val": 1}, "unknown field 'val'"),
        ({"topic": "in", "timestamp": "noon"}, "epoch milliseconds"),
        ({"topic": "in", "value": float("nan")}, "JSON has no NaN"),
        ({"value": 1}, 'expected an object with a "topic"'),
    ],
)
def test_a_bad_record_is_refused_with_its_line(record, message):
    with pytest.raises(HeadraceError, match=message):
        run_records("[stream: {topic: in}]", [record])


def test_a_record_may_have_an_iso_time_and_fields_of_its_own(capsys):
    record = {"topic": "in", "value": 1, "timestamp": "1970-01-01T01:00:01+01:00", "offset": 7}
    output = run_records("[stream: {topic: in}, to: {topic: out}]", [record, record])
    assert output == [{"topic": "out", "key": None, "value": 1, "timestamp": 1000}] * 2
    assert capsys.readouterr().err.count("'offset' is ignored") == 1


def test_a_missing_file_gives_one_line_and_no_traceback():
    command = [HEADRACE, "run", WORDCOUNT, "--input", "wordcount-input=nowhere.txt"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "error: nowhere.txt: No such file or directory\n")


def test_standard_input_and_a_reader_that_stops_early():
    script = '{ "$0" run "$1" --input wordcount-input=- --no-cache < "$2"; echo $? >&2; } | head -1'
    result = subprocess.run(["sh", "-c", script, HEADRACE, WORDCOUNT, BOOK], capture_output=True, text=True)
    assert (json.loads(result.stdout)["key"], result.stderr) == ("produced", "0\n")


def test_a_terminal_gets_a_bar_and_nothing_that_a_record_tells_it(tmp_path):
    text = "\x1b]0;title\x07\x9b2J[bold]:smile:\nforged"
    steps = [{"stream": {"topic": "in"}}, {"print": {}}, {"peek": "exec('raise Exception(v)', {'v': value})"}]
    (tmp_path / "app.json").write_text(json.dumps(manifest(steps)))
    (tmp_path / "in.jsonl").write_text(json.dumps(text))
    screen, terminal = pty.openpty()
    command = [HEADRACE, "run", "app.json", "--input", "in=in.jsonl"]
    subprocess.run(
        command, stderr=terminal, cwd=tmp_path, env=os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "0 records" in shown
    assert shown.count(repr(text)[1:-1]) == 2
    assert not {"\x07", "\x9b"} & set(shown)


@pytest.mark.parametrize(("line", "cause"), [("# note", "no comment"), ('{"id": NaN}', "JSON has no NaN")])
def test_a_first_line_that_is_not_json_is_not_said_to_lack_its_key(records_of, line, cause):
    with pytest.raises(HeadraceError, match=cause):
        records_of("a.jsonl", line, "--key", "id")


def test_several_columns_make_a_key(records_of):
    (record,) = records_of("a.csv", "shop,id,rain\na,7,1\n", "--key", "shop,id")
    assert json.loads(record["key"]) == {"shop": "a", "id": 7}
