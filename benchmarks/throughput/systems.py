"""Starts each system on a job, with the same guarantee, commit interval, compression and threads."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.throughput.topics import Job, preloaded
from benchmarks.throughput.warm_jvm import WarmJvm
from benchmarks.throughput.workloads import Workload
from tests.harness.cache import cached
from tests.harness.jvm import compile_java, java, maven_classpath
from tests.harness.kafka import KAFKA_VERSION, KafkaCluster
from tests.harness.processes import Server, run
from tests.samples import HEADRACE, manifest

QUIX_VERSION = "3.28.1"
_APPS = Path(__file__).with_name("apps")
_JVM_FLAGS = (
    "-Xmx1g",
    "-XX:+UseParallelGC",
    # The CPU of a compiler thread that has ended could not be told from the app's.
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)


@contextlib.contextmanager
def running(
    system: str, job: Job, directory: Path, commit_ms: int = 1000, jvm: WarmJvm | None = None
) -> Iterator[Server]:
    """Headrace's variants are headrace-python and headrace-2-threads. Without a `jvm`, one is warmed up."""
    directory.mkdir()
    environment = job.environment(directory, commit_ms)
    if system == "kafka-streams":
        with (
            contextlib.nullcontext(jvm) if jvm else kafka_streams_jvm(job.kafka, job.workload) as warm,
            warm.running(environment) as server,
        ):
            yield server
        return
    if system == "quix":
        command = [quix_python(), "-I", _APPS / "quix_app.py"]
    elif system == "bare":
        command = [sys.executable, _APPS / "bare.py"]
    else:
        app = directory / "app.json"
        app.write_text(_headrace_manifest(system, job, commit_ms))
        command = [HEADRACE, "run", app, "--state-dir", environment["STATE"], "--instance-name", "bench"]
    if paths := os.environ.get("PYTHONPATH"):
        # Apps run in another directory, where a relative path would silently give the installed Headrace.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    server = Server(command, directory / "log", environment, cwd=_APPS)
    try:
        yield server
    finally:
        server.kill()


@contextlib.contextmanager
def kafka_streams_jvm(kafka: KafkaCluster, workload: Workload) -> Iterator[WarmJvm]:
    """A JVM that has run this workload and no other, so that its JIT has seen what an app's would."""
    command = [java(), *_JVM_FLAGS, "-cp", kafka_streams_classpath(_APPS), "KafkaStreamsApp"]
    with contextlib.closing(WarmJvm(command)) as jvm:
        lighter = workload.warm_up()
        jvm.warm_up(Job(kafka, lighter, preloaded(kafka, lighter)))
        yield jvm


def _headrace_manifest(system: str, job: Job, commit_ms: int) -> str:
    spec = {
        "kafka": {"bootstrapServers": job.kafka.bootstrap_servers},
        "applicationId": job.id,
        "failoverTimeout": "10s",
        "resources": {"limits": {"memory": "1Gi"}},
        "commitInterval": f"{commit_ms}ms",
        "parallelism": {"threads": 2 if system == "headrace-2-threads" else 1},
    }
    if system == "headrace-python":
        return json.dumps(manifest(entrypoint=f"python_builder:{job.workload.name}", **spec))
    steps = (_APPS / "topologies.yaml").read_text()
    for role, topic in job.topics().items():
        steps = steps.replace(f"${role}", topic)
    return json.dumps(manifest(yaml.safe_load(steps)[job.workload.name], **spec))


@functools.cache
def kafka_streams_classpath(apps: Path) -> str:
    """Kafka Streams, and the Java programs in this directory."""
    artifacts = (f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36")
    jars = maven_classpath("kafka-streams", artifacts)
    sources = [path.read_text() for path in sorted(apps.glob("*.java"))]
    classes = cached("benchmark-classes", [*sources, jars], functools.partial(compile_java, apps, jars))
    return f"{classes}:{jars}"


def quix_python(*extras: str) -> Path:
    requirement = f"quixstreams[{','.join(extras)}]=={QUIX_VERSION}"

    def install(directory: Path) -> None:
        run(sys.executable, "-m", "venv", directory)
        run(directory / "bin/pip", "install", "--quiet", requirement)

    return cached("quix", [QUIX_VERSION, sys.version, *extras], install) / "bin/python"
