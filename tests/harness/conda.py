"""Programs from conda-forge, installed without a conda program."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

import rattler

from tests.harness.cache import cached


def conda_environment(name: str, specs: Sequence[str]) -> Path:
    """Return the prefix of an environment that holds `specs`."""
    return cached(name, specs, lambda prefix: install_conda_packages(specs, prefix))


def install_conda_packages(specs: Sequence[str], prefix: Path, runs_at: str | None = None) -> None:
    """`runs_at` is where the prefix will be when its programs run, if it is moved into an image."""
    asyncio.run(_install(specs, prefix, runs_at))


async def _install(specs: Sequence[str], prefix: Path, runs_at: str | None) -> None:
    # Downloads sit on the prefix's filesystem, so files are hard-linked into it and not copied.
    with tempfile.TemporaryDirectory(dir=prefix) as downloads:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            prefix,
            cache_dir=Path(downloads, "packages"),
            show_progress=False,
            alternative_target_prefix=runs_at,
        )
