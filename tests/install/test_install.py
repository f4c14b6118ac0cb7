"""The package works outside the checkout, with none of the operator's dependencies."""

import json
import shutil
import sys

import pytest

from tests.harness.processes import run
from tests.samples import BOOK, ROOT, WORDCOUNT, book_lines, count_words

PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as a commit, so that the test sees changes that are not committed yet."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "test"]):
        run(*git, *arguments, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_counts_the_words_of_a_book(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    install = ["install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement]
    run(*PIP, "--python", tmp_path / "env/bin/python", *install)

    headrace = tmp_path / "env/bin/headrace"
    output = run(headrace, "run", WORDCOUNT, "--input", f"wordcount-input={BOOK}", cwd=tmp_path).stdout
    counts = {record["key"]: record["value"] for record in map(json.loads, output.splitlines())}
    assert counts == count_words(book_lines())
    assert "operator extra" in run(headrace, "operator", "--app-image", "x", check=False).stderr
