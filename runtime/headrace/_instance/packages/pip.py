"""Asks pip which versions are needed, and has it install them."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from headrace._errors import HeadraceError
from headrace.model.packages import MAX_PINS_LENGTH, PackageIndex

_MAX_CAUSE_LENGTH = 700
# Threads have imported these, or will, at the versions that Headrace was installed with.
_LOADED_WITH_THEM = ("pydantic-core", "typing-extensions")


class RequirementsFailedError(HeadraceError):
    """spec.requirements cannot be installed."""


def find_pins(requirements: Sequence[str], index: PackageIndex | None) -> str:
    """A JSON list of exact requirements: all that those need beyond what is installed."""
    with tempfile.TemporaryDirectory() as scratch:
        report, constraints = Path(scratch, "report.json"), Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(_own_versions()), "utf-8")
        _pip(
            index,
            scratch,
            "--dry-run",
            f"--report={report}",
            f"--constraint={constraints}",
            "--",
            *requirements,
        )
        pins = json.dumps(sorted(map(_pin, json.loads(report.read_bytes())["install"])))
    if len(pins) > MAX_PINS_LENGTH:
        raise RequirementsFailedError("spec.requirements need too many packages: build an image with them")
    return pins


def install_pins(pins: str, index: PackageIndex | None, target: Path) -> None:
    if wanted := json.loads(pins):
        with tempfile.TemporaryDirectory() as scratch:
            _pip(
                index, scratch, "--no-deps", "--no-warn-script-location", f"--target={target}", "--", *wanted
            )


def _own_versions() -> list[str]:
    needs = (each for each in importlib.metadata.requires("headrace") or () if "extra ==" not in each)
    names = ["headrace", *_LOADED_WITH_THEM, *(re.split(r"[^\w.-]", each)[0] for each in needs)]
    installed = (each for name in names for each in islice(importlib.metadata.distributions(name=name), 1))
    return [f"{each.name}=={each.version}" for each in installed]


def _pin(item: dict[str, Any]) -> str:
    name, source = item["metadata"]["name"], item["download_info"]
    if not item["is_direct"]:
        return f"{name}=={item['metadata']['version']}"
    vcs, sha256 = source.get("vcs_info"), source.get("archive_info", {}).get("hashes", {}).get("sha256")
    url = f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}" if vcs else source["url"]
    details = [
        f"{part}={text}"
        for part, text in (("sha256", sha256), ("subdirectory", source.get("subdirectory")))
        if text
    ]
    return f"{name} @ {url}#{'&'.join(details)}".removesuffix("#")


def _pip(index: PackageIndex | None, scratch: str, *arguments: str) -> None:
    log = Path(scratch, "pip.log")
    options = ["--quiet", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--retries=2"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, f"--log={log}", *arguments],
        env={**os.environ, **(_settings(index, scratch) if index else {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        details = log.read_text("utf-8", "replace") if log.exists() else ""
        cause = re.sub(r"://[^/@\s]*@", "://", _cause(done.stderr + done.stdout, details))
        cause = " ".join(cause.split())[-_MAX_CAUSE_LENGTH:]
        raise RequirementsFailedError(f"pip cannot install spec.requirements: {cause}")


def _cause(said: str, details: str) -> str:
    """pip says only that it found no version when an index is down or refuses a login. Its log has more."""
    fetches = re.findall(r"(?m)Could not fetch URL (\S+): (.*) - skipping$", details)
    if refusals := [f"{url} cannot be read: {why}" for url, why in fetches if not why.startswith("404")]:
        return refusals[-1]
    said = re.sub(r"(?m)^ERROR: ResolutionImpossible.*|^ERROR: ", "", said)
    if conflict := re.search(r"The conflict is caused by:\n((?:\S+ {2,}\S.*\n)+)", details):
        wishes = "; ".join(line.split(maxsplit=1)[1] for line in conflict[1].splitlines())
        own = ". Headrace's own dependencies keep their versions" * ("(constraint)" in wishes)
        return f"{said} {wishes}{own}"
    return said


def _settings(index: PackageIndex, scratch: str) -> dict[str, str]:
    """In the environment, since arguments can be read by anyone on the machine."""
    url = urlsplit(index.url)
    # No other index may answer in its place.
    settings = {"PIP_NO_INDEX": "0", "PIP_EXTRA_INDEX_URL": " ", "PIP_FIND_LINKS": " "}
    settings["PIP_INDEX_URL"] = index.url
    if login := index.read_login():
        user, password = (quote(each, safe="") for each in login)
        settings["PIP_INDEX_URL"] = url._replace(netloc=f"{user}:{password}@{url.netloc}").geturl()
    if url.scheme == "http":
        settings["PIP_TRUSTED_HOST"] = url.netloc
    if index.ca:
        (certificates := Path(scratch, "ca.pem")).write_text(index.ca.read(), "utf-8")
        # The second outranks pip's own setting, and an image may have set it.
        settings["PIP_CERT"] = settings["REQUESTS_CA_BUNDLE"] = str(certificates)
    return settings
