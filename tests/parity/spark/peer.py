"""Runs cases through real Spark Structured Streaming, all in one session."""

import json
import sys
from pathlib import Path

from tests.harness.cache import cached
from tests.harness.jvm import QUICK_START_FLAGS, compile_java, java_home
from tests.harness.processes import run

_PACKAGES = ("pyspark==4.3.0", "py4j==0.10.9.9", "pandas==2.3.3", "pyarrow==22.0.0", "numpy==2.3.5")


def run_spark(cases, directory):
    """`cases` maps names to a query, its output mode and batches. Return, by name, what each batch did."""
    given, results = directory / "cases.json", directory / "results.json"
    given.write_text(json.dumps(cases))
    compile_java(Path(__file__).parent, _site_packages() / "pyspark/jars/*", directory)
    environment = {
        "PYTHONPATH": str(_site_packages()),
        "PYSPARK_PYTHON": sys.executable,
        "JAVA_HOME": str(java_home()),
        "JAVA_TOOL_OPTIONS": " ".join([*QUICK_START_FLAGS, f"-Djava.io.tmpdir={directory}"]),
        "SPARK_HOME": str(_site_packages() / "pyspark"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TZ": "UTC",
    }
    run(sys.executable, Path(__file__).with_name("driver.py"), given, results, env=environment, cwd=directory)
    return json.loads(results.read_text())


def _site_packages():
    def install(directory):
        pip = (sys.executable, "-m", "pip")
        run(*pip, "install", "--quiet", "--no-compile", "--target", directory, *_PACKAGES)

    return cached("pyspark", [*_PACKAGES, sys.implementation.cache_tag], install)
