"""What the benchmarks share to publish a run: its place in the docs, and the name of its machine."""

import os
import platform
import re
from pathlib import Path

from tests.samples import ROOT

PAGE = ROOT / "docs/performance.md"


def rewrite_block(name: str, text: str, page: Path = PAGE) -> None:
    """Replace what is between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page.name} has no block from {opening} to {closing}")
    page.write_text(f"{before}{opening}\n\n{text.strip()}\n\n{closing}{after}", encoding="utf-8")


def machine() -> str:
    """Such as "Python 3.11.7, on 2 cores of an AMD EPYC"."""
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    return f"Python {platform.python_version()}, on {os.cpu_count()} cores of an {names[0]}"
