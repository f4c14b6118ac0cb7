"""Debian packages, unpacked into a directory: nothing is installed on the machine and no service starts."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.harness.processes import run


def unpack_debian_packages(packages: Sequence[str], root: Path, *, standalone: bool = False) -> None:
    """Unpack `packages` and the dependencies that the machine lacks, or all of them if `standalone`."""
    with tempfile.TemporaryDirectory() as scratch:
        lists, archives = Path(scratch, "lists"), Path(scratch, "archives")
        for directory in (lists, archives):
            (directory / "partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::lists={lists}", f"-oDir::Cache={scratch}", "-oDebug::NoLocking=1"]
        if standalone:
            apt.append(f"-oDir::State::status={os.devnull}")
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", *packages)
        for archive in archives.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, root)
