"""The page for contributors holds all that a new verb takes."""

import re
import subprocess
import sys

from tests.samples import ROOT

# As if the module lay in the package, and the method in its class.
INSTALL = """
import headrace._verbs
from headrace._api.dsl import stream

headrace._verbs.__path__.append({directory!r})
from headrace._verbs.changes import Changes

exec(open({directory!r} + "/method").read(), vars(stream) | {{"Changes": Changes}}, defined := {{}})
stream.Stream.changes = defined["changes"]
"""


def test_the_example_verb_works_from_yaml_with_no_other_change(tmp_path):
    page = (ROOT / "docs/new-verbs.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```python fragment file=(\w+)\.py\n(.*?)```", page, re.DOTALL))
    (tmp_path / "changes.py").write_text(blocks["changes"])
    (tmp_path / "method").write_text(blocks["method"])
    program = INSTALL.format(directory=str(tmp_path)) + blocks["check"]
    ran = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
