"""The released Headrace, unpacked from git history, for tests of what it really stored."""

import os
import sys
from pathlib import Path

from tests.harness.cache import cached
from tests.harness.processes import CommandFailed, run
from tests.samples import ROOT

RELEASED = "6fab02c"


def released_tree() -> Path:
    """Its runtime, its operator and its chart."""
    parts = ("runtime", "operator", "charts")

    def unpack(directory: Path) -> None:
        try:
            run("git", "archive", f"--output={directory / 'tree.tar'}", RELEASED, *parts, cwd=ROOT)
        except CommandFailed as error:
            error.add_note(f"The clone needs the commit {RELEASED}: run `git fetch --unshallow`")
            raise
        run("tar", "--extract", "--file=tree.tar", cwd=directory)
        (directory / "tree.tar").unlink()
        run(sys.executable, "-m", "compileall", "-q", directory)

    return cached("released", [RELEASED, *parts], unpack)


def released_environment() -> dict[str, str]:
    """With these variables, `headrace` and `import headrace` are the released ones."""
    runtime = released_tree() / "runtime"
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(runtime), os.environ.get("PYTHONPATH")]))}
