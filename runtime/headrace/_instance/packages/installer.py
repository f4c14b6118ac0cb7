"""Gets an app's packages in place. In a pod, the operator says which pod's versions count for all."""

import hashlib
import logging
import os
import shutil
import site
import sys
import tempfile
import threading
import time
from pathlib import Path

from headrace._errors import HeadraceError
from headrace._instance.packages.pip import RequirementsFailedError, find_pins, install_pins
from headrace._kafka.tasks.parking import backoff_s
from headrace.model.app import StreamAppSpec
from headrace.model.packages import PACKAGES_DIR_VARIABLE, PINS_FILE_VARIABLE
from headrace.model.report import Problem

_LOOK_EVERY_S = 0.2

log = logging.getLogger(__name__)


class Installer:
    def __init__(self, spec: StreamAppSpec, state_dir: Path) -> None:
        self.is_done = not spec.requirements
        self.problem: Problem | None = None
        self.proposal: str | None = None
        """The versions that it has found, until it is told which to take."""
        self._spec = spec
        self._root = Path(os.environ.get(PACKAGES_DIR_VARIABLE) or state_dir / ".packages").resolve()
        self._pins_file = os.environ.get(PINS_FILE_VARIABLE)

    def start(self) -> None:
        """Install in the background, trying again until it works."""
        if not self.is_done:
            threading.Thread(target=self._keep_trying, daemon=True).start()

    def install(self, tidy: bool = False) -> None:
        """Raises HeadraceError. Threads that are started afterwards get the path too.

        Only the instance tidies: a command that is run in its pod would delete what it is installing.
        """
        if self.is_done:
            return
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            pins = self._agreed_pins() if self._pins_file else self._own_pins()
            target = self._root / _digest(pins)
            if tidy and self._pins_file:
                self._remove_all_but(target)
            if not target.exists():
                self._fill(target, pins)
        except (OSError, ValueError) as error:
            raise RequirementsFailedError(f"spec.requirements cannot be installed: {error}") from None
        sys.path.insert(0, str(target))
        site.addsitedir(str(target))
        self.problem, self.is_done = None, True

    def _keep_trying(self) -> None:
        failures = 0
        while not self.is_done:
            try:
                self.install(tidy=True)
            except HeadraceError as error:
                self.problem = Problem(error.reason, str(error))
                log.error("%s", error)
                time.sleep(backoff_s(1 + (failures := failures + 1)))

    def _own_pins(self) -> str:
        """Kept, so that a restart needs no index and changes no version."""
        index = self._spec.package_index
        kept = self._root / f"{_digest(repr([self._spec.requirements, index and index.url]))}.json"
        if not kept.exists():
            draft = kept.with_suffix(f".{os.getpid()}")
            draft.write_text(find_pins(self._spec.requirements, index), "utf-8")
            draft.replace(kept)
        return kept.read_text("utf-8")

    def _agreed_pins(self) -> str:
        while not (pins := Path(self._pins_file or "").read_text("utf-8")):
            if self.proposal is None:
                self.proposal = find_pins(self._spec.requirements, self._spec.package_index)
                self.problem = None
            time.sleep(_LOOK_EVERY_S)
        self.proposal = None
        return pins

    def _remove_all_but(self, target: Path) -> None:
        """A pod's volume outlasts its revisions."""
        for other in set(self._root.iterdir()) - {target}:
            shutil.rmtree(other, ignore_errors=True)

    def _fill(self, target: Path, pins: str) -> None:
        log.info("Installing %s", pins)
        with tempfile.TemporaryDirectory(dir=self._root) as scratch:
            (draft := Path(scratch, "packages")).mkdir()
            install_pins(pins, self._spec.package_index, draft)
            if not target.exists():
                draft.rename(target)


def _digest(text: str) -> str:
    """Packages fit only the Python, and the packages beside it, for which they were chosen."""
    return hashlib.sha256(f"{text} {sys.prefix} {sys.version}".encode()).hexdigest()[:16]
