"""Java and Maven artifacts: the machine's own programs where it has them, conda-forge's otherwise."""

import functools
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.harness.cache import cached
from tests.harness.conda import conda_environment
from tests.harness.processes import run

_OLDEST_JAVA = 17
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

# Test servers are short-lived and share few cores: start-up time matters more than peak speed.
QUICK_START_FLAGS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


@functools.cache
def java_home() -> Path:
    if program := shutil.which("java"):
        settings = run(program, "-XshowSettings:properties", "-version", check=False).stderr
        properties = dict(re.findall(r"^\s*(java\.\S+) = (.*)$", settings, re.MULTILINE))
        if float(properties.get("java.specification.version", 0)) >= _OLDEST_JAVA:
            return Path(properties["java.home"])
    return conda_environment("openjdk", [f"openjdk {_OLDEST_JAVA}.*"]) / "lib/jvm"


def java() -> Path:
    return java_home() / "bin/java"


def compile_java(sources: Path, classpath: str | Path, classes: Path) -> None:
    flags = [*(f"-J{flag}" for flag in QUICK_START_FLAGS), "-proc:none", "-cp", classpath, "-d", classes]
    run(java_home() / "bin/javac", *flags, *sources.glob("*.java"))


def maven_classpath(name: str, coordinates: Sequence[str]) -> str:
    """Return a class path of `group:artifact:version` coordinates and their run-time dependencies."""

    def download(directory: Path) -> None:
        (directory / "pom.xml").write_text(_pom(coordinates))
        jars = f"-DoutputDirectory={directory / 'jars'}"
        _run_maven(directory, _COPY_DEPENDENCIES, "-DincludeScope=runtime", jars)

    return str(cached(name, coordinates, download) / "jars/*")


def maven_file(name: str, coordinate: str, unpack: Callable[[Path], None]) -> Path:
    """Return the directory where `unpack` left the one file that the coordinate names."""

    def download(directory: Path) -> None:
        goal = _COPY_DEPENDENCIES.removesuffix("-dependencies")
        _run_maven(directory, goal, f"-Dartifact={coordinate}", f"-DoutputDirectory={directory}")
        unpack(directory)

    return cached(name, [coordinate], download)


def _run_maven(directory: Path, *arguments: str) -> None:
    run(_maven(), "--batch-mode", "--quiet", *arguments, env={"JAVA_HOME": str(java_home())}, cwd=directory)


def _maven() -> str | Path:
    return shutil.which("mvn") or conda_environment("maven", ["maven 3.*"]) / "bin/mvn"


def _pom(coordinates: Sequence[str]) -> str:
    artifact = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    dependencies = "".join(
        f"<dependency>{artifact.format(*coordinate.split(':'))}</dependency>" for coordinate in coordinates
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{artifact.format('dev.headrace', 'classpath', 0)}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
