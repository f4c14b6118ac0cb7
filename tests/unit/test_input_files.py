import json
import subprocess

import pytest

from headrace import HeadraceError
from tests.samples import BOOK, HEADRACE, WORDCOUNT, manifest
from tests.unit.embedded import run_command, run_records

ROWS = [{"city": "Zürich", "zip": "08001", "rain": 1.5}, {"city": "a;b, c", "zip": 7, "rain": None}]


@pytest.fixture
def values_of(tmp_path):
    def read(name, content, serde="json"):
        steps = [{"stream": {"topic": "in", "value": serde}}, {"to": {"topic": "out"}}]
        (tmp_path / "app.json").write_text(json.dumps(manifest(steps)))
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        output = run_command("run", tmp_path / "app.json", "--input", f"in={tmp_path / name}")
        return [record["value"] for record in output]

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'city,zip,rain\nZürich,08001,1.5\n"a;b, c",7,\n'),
        ("a.CSV", '\ufeffcity;zip;rain;\r\nZürich;08001;1.5;\r\n;;;\r\n\r\n"a;b, c";7;;'),
        ("a.csv", 'sep=;\ncity; zip; rain\nZürich ; 08001; 1.50\n"a;b, c"; 7; \n'),
        ("a.tsv", "\ncity\tzip\train\nZürich\t08001\t1.5\na;b, c\t7\t\n"),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(values_of, name, content):
    assert values_of(name, content) == ROWS


def test_text_lines_stay_text(values_of):
    assert values_of("a.txt", '\ufeff1\r\n"two"\n\na\u2028b', "string") == ["1", '"two"', "", "a\u2028b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Rainfall\ncity,rain\nBern,1\n", "title"),
        ("a.csv", "Rainfall\ncity;rain\nBern;1\n", "title"),
        ("a.csv", "city;rain\nBern;1,5\n", "line 2: rain is '1,5', where the comma may mark"),
        ("a.csv", "a,a\n1,2\n", "line 1: the header names 'a' twice"),
        ("a.csv", "a,b\n1\n", "line 2: this row has 1 fields"),
        ("a.txt", b"1\ncaf\xe9\n", "line 2: this is not UTF-8 text"),
        ("a.txt", "1" * 2_000_000, "line 1: a line may have at most"),
        ("a.jsonl", "1\n{oops\n", "offset 1: cannot read the value as json"),
    ],
    ids=range(8),
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(values_of, name, content, message):
    with pytest.raises(HeadraceError, match=message):
        values_of(name, content)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"topic": "inn"}, "line 1: the topology does not read the topic 'inn' .did you mean 'in'"),
        ({"topic": "in", "val": 1}, "unknown field 'val'"),
        ({"topic": "in", "timestamp": "noon"}, "epoch milliseconds"),
        ({"value": 1}, 'expected an object with a "topic"'),
    ],
)
def test_a_bad_record_is_refused_with_its_line(record, message):
    with pytest.raises(HeadraceError, match=message):
        run_records("[stream: {topic: in}]", [record])


def test_a_missing_file_gives_one_line_and_no_traceback():
    command = [HEADRACE, "run", WORDCOUNT, "--input", "wordcount-input=nowhere.txt"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "error: nowhere.txt: No such file or directory\n")


def test_standard_input_and_a_reader_that_stops_early():
    script = '"$0" run "$1" --input wordcount-input=- --no-cache < "$2" | head -1'
    result = subprocess.run(["sh", "-c", script, HEADRACE, WORDCOUNT, BOOK], capture_output=True, text=True)
    assert (json.loads(result.stdout)["key"], result.stderr) == ("produced", "")
