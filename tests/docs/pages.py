"""Runs the fenced blocks of a Markdown page, in order. The words after the fence say what a block is.

yaml                 A StreamApp, part of one, or a list of steps, is validated. Other YAML must parse.
python               Runs, in one namespace for the page. Its test_* functions are called.
text output          What the Python block above printed.
json input           Lines for --records, for the last app or Topology above.
json output OPTIONS  What `headrace run OPTIONS` prints for that input. A field may be left out.
console run          Each `$ headrace ...` runs with no broker, and prints the lines below it.
... file=NAME        The block is saved, for later blocks to use. examples/ is there too.
... fragment         The block is not checked.

In printed text, `...` matches any part of a line, and on a line of its own any number of lines.
"""

import contextlib
import inspect
import io
import json
import re
import shlex
import sys
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from headrace import HeadraceError, Topology
from headrace._cli.main import app as command
from headrace.model.app import StreamAppSpec
from headrace.model.kubectl_yaml import read_documents
from headrace.model.steps import VERBS
from tests.samples import EXAMPLES, ROOT, manifest

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCED = re.compile(r"^( *)```([^\n`]+)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_SPEC_FIELDS = {field.alias for field in StreamAppSpec.model_fields.values()}
_SOURCES = {"stream", "table", "globalTable"}
_MODULE = "page_examples"


@dataclass(frozen=True)
class Block:
    line: int
    words: list[str]
    text: str


def blocks_of(markdown):
    return [
        Block(markdown.count("\n", 0, found.start()) + 1, found[2].split(), textwrap.dedent(found[3]))
        for found in _FENCED.finditer(markdown)
    ]


def prose_of(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))


class Page:
    """It writes files, so use it in an empty working directory."""

    def __init__(self, name, fixture):
        self._name = name
        self._fixture = fixture
        self._module = types.ModuleType(_MODULE)
        self._app = self._input = self._printed = None

    def check(self, markdown):
        with mock.patch.object(sys, "path", [*sys.path, str(Path.cwd())]):
            sys.modules[_MODULE] = self._module
            for block in blocks_of(markdown):
                try:
                    self._check(block)
                except Exception as error:
                    error.add_note(f"In the block at {self._name}:{block.line}")
                    raise
        assert self._input is None, f"{self._name} has a `json input` block with no `json output` below it"

    def _check(self, block):
        for word in block.words:
            if word.startswith("file="):
                Path(Path(word.removeprefix("file=")).name).write_text(block.text, encoding="utf-8")
        match block.words:
            case words if "fragment" in words:
                pass
            case ["yaml", *_]:
                for document in read_documents(block.text.encode()):
                    if app := _as_app(document.data):
                        self._use(app)
            case ["python", *_]:
                self._run_python(block)
            case ["text", "output"]:
                _assert_shown(block.text, self._printed)
            case ["json", "input", *_]:
                self._input = block.text
            case ["json", "output", *options]:
                self._compare_records(block.text, options)
            case ["console", "run"]:
                _run_commands(block.text)

    def _use(self, app):
        self._app = Path("page-app.json")
        self._app.write_text(json.dumps(app))
        _headrace("validate", self._app)

    def _run_python(self, block):
        names = vars(self._module)
        before = dict(names)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * block.line + block.text, self._name, "exec"), names)
        self._printed = printed.getvalue()
        for name, found in list(names.items()):
            if found is before.get(name):
                continue
            if isinstance(found, Topology):
                self._use(manifest(entrypoint=f"{_MODULE}:{name}"))
            elif name.startswith("test_"):
                found(*map(self._fixture, inspect.signature(found).parameters))

    def _compare_records(self, shown, options):
        assert self._app and self._input, "`json output` needs an app and a `json input` block above it"
        Path("page-input.jsonl").write_text(self._input)
        self._input = None
        printed = _headrace("run", self._app, "--records", "page-input.jsonl", *options)
        expected, actual = ([json.loads(line) for line in text.splitlines()] for text in (shown, printed))
        fields = [{name: got.get(name) for name in want} for want, got in zip(expected, actual, strict=False)]
        assert (fields, len(actual)) == (expected, len(expected)), f"The app printed:\n{printed}"


def _as_app(document):
    """Fill in what a page leaves out. None if the document is no part of a StreamApp."""
    match document:
        case {"kind": kind}:
            return document if kind == "StreamApp" else None
        case [dict(first), *_] if first.keys() & set(VERBS):
            return manifest(document if first.keys() & _SOURCES else [{"stream": {"topic": "in"}}, *document])
        case {"spec": dict(spec)} | dict(spec) if spec and spec.keys() <= _SPEC_FIELDS:
            steps = None if "entrypoint" in spec else [{"stream": {"topic": "in"}}, {"to": {"topic": "out"}}]
            app = manifest(steps)
            if "kafka" in spec:
                spec = spec | {"kafka": app["spec"]["kafka"] | spec["kafka"]}
            return app | {"spec": app["spec"] | spec}
    return None


def _run_commands(session):
    for entry in re.split(r"^\$ ", session.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, shown = entry.partition("\n")
        program, verb, *arguments = shlex.split(line)
        on_files = verb == "run" and {"--input", "--records"} & set(arguments)
        assert program == "headrace" and (on_files or verb in ("init", "validate", "explain")), (
            f"`console run` takes only headrace init, validate, explain, and run on files, not: {line}"
        )
        try:
            printed = _headrace(verb, *arguments)
        except HeadraceError as error:
            assert "error:" in shown, f"{line} failed: {error}"
            printed = f"error: {error}\n"
        _assert_shown(shown, printed)


def _headrace(*arguments):
    """In this process, since starting Python for each example would take most of the time."""
    output = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.redirect_stdout(output):
        command([*map(str, arguments)], standalone_mode=False)
    return output.buffer.getvalue().decode()


def _assert_shown(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.strip().splitlines()
    )
    assert re.fullmatch(pattern, printed), f"The page shows:\n{shown}\nIt printed:\n{printed[:5000]}"
