import os
import signal
import subprocess

from tests.samples import HEADRACE

SIGTERM_ON_IMPORT = """
import signal, sys

def terminate(event, arguments):
    if event == "import" and arguments[0] == "headrace":
        signal.raise_signal(signal.SIGTERM)

sys.addaudithook(terminate)
"""


def test_sigterm_is_handled_from_before_the_first_slow_import(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SIGTERM_ON_IMPORT)
    command = subprocess.run([HEADRACE, "--version"], env=os.environ | {"PYTHONPATH": str(tmp_path)})
    # With no handler it would be -15 here, and as a pod's first process it would run on.
    assert command.returncode == 128 + signal.SIGTERM
