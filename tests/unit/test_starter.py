"""`headrace init`, and the schema that it leaves for editors."""

import json
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from headrace import HeadraceError
from headrace._cli.init import write_starter
from headrace.model.editor_schema import render_editor_schema
from headrace.model.kubectl_yaml import read_documents
from headrace.model.manifest import read_manifest
from tests.samples import EXAMPLES, manifest

STREAM = {"stream": {"topic": "in"}}


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(render_editor_schema())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_starter_passes_its_own_test_and_the_editors_check(tmp_path, editor):
    directory = tmp_path / "My Shop_2"
    write_starter(directory, "[::1]:9092", None, None)
    app = read_manifest(directory / "streamapp.yaml")
    assert (app.metadata.name, app.spec.kafka.bootstrap_servers) == ("my-shop-2", "[::1]:9092")
    (document,) = read_documents((directory / "streamapp.yaml").read_bytes())
    editor.validate(document.data)
    result = subprocess.run([sys.executable, "-m", "pytest"], cwd=directory, capture_output=True, text=True)
    assert "1 passed" in result.stdout


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "app.py").write_text("mine")
    with pytest.raises(HeadraceError, match=r"already has app\.py"):
        write_starter(tmp_path, "kafka:9092", None, None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("name", "image"), [('1"', None), ("shop", "base\nRUN true")])
def test_init_refuses_names_that_would_not_stay_names(tmp_path, name, image):
    with pytest.raises(HeadraceError, match="name"):
        write_starter(tmp_path / name, "kafka:9092", None, image)


def test_an_editor_accepts_every_example(editor):
    for path in EXAMPLES.glob("*/streamapp.yaml"):
        (document,) = read_documents(path.read_bytes())
        editor.validate(document.data)


@pytest.mark.parametrize(
    "step",
    [
        {"filtr": "value"},
        {"count": {}},
        {"window": {"type": "hoping"}},
        {"window": {"type": "session", "gap": "soon"}},
        {"window": {"type": "count", "size": 1.5}},
    ],
    ids=str,
)
def test_an_editor_marks_a_bad_step(editor, step):
    (error,) = editor.iter_errors(manifest([STREAM, step]))
    assert list(error.path)[:3] == ["spec", "topology", 1]
