"""The Python builder's types follow a program's records from step to step, and catch wrong use."""

import sys
from pathlib import Path

from tests.harness.processes import run
from tests.samples import ROOT

PROGRAM = Path(__file__).with_name("typed_program.py")


def test_strict_mypy_passes_right_use_and_refuses_each_wrong_line(tmp_path):
    # Strict mode reports a `type: ignore` whose line does not fail with that code.
    options = ["--strict", "--config-file=", "--follow-imports=silent"]
    environment = {"MYPYPATH": str(ROOT / "runtime")}
    run(sys.executable, "-m", "mypy", *options, PROGRAM, env=environment, cwd=tmp_path)


def test_the_typed_program_runs():
    run(sys.executable, PROGRAM)
