"""`make cluster-demo`: the word count, and then autoscaling, on a throwaway cluster and Kafka broker."""

import argparse
import contextlib
import signal
import sys
import time

from benchmarks.autoscale.load_step import WAIT_MS, LoadStep, Phases
from tests.cluster.installation import Operator, create_namespace
from tests.cluster.word_count import BOOK, INPUT, OUTPUT, PARTITIONS, WordCount
from tests.harness.cluster import Cluster
from tests.harness.tools import why_cluster_cannot_run
from tests.harness.waiting import wait_for

_STARTED = time.monotonic()


def say(step: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {step}", flush=True)


def show(app: WordCount) -> None:
    wait_for("the lag to be 0", lambda: app.status().get("lag") == 0)
    for kind in ("streamapps", "pods"):
        print(f"\n$ kubectl get {kind}\n{app.kubectl('get', kind)}", end="")
    print(flush=True)


def count_words(cluster: Cluster) -> WordCount:
    say("Starting Kafka")
    kafka = cluster.start_kafka()
    for topic in (INPUT, OUTPUT):
        kafka.create_topic(topic, PARTITIONS)
    say("Building the image")
    operator = Operator(cluster)
    say("helm install headrace charts/headrace")
    operator.install()

    say("kubectl apply -f examples/wordcount/streamapp.yaml")
    app = WordCount(cluster, create_namespace(cluster, "demo"), kafka)
    app.apply_example()
    app.wait_until_ready()
    half = len(BOOK) // 2
    say(f"Ready. Writing the first {half:,} lines of examples/wordcount/book.txt to {INPUT}")
    app.feed(BOOK[:half])
    app.wait_for_exact_counts()
    say(f"Writing the other {len(BOOK) - half:,}, and meanwhile: kubectl delete pod wordcount-0")
    app.feed(BOOK[half:])
    app.kubectl("delete", "pod", "wordcount-0")
    counts = app.wait_for_exact_counts()
    app.wait_until_ready()
    say(f"{OUTPUT} equals a batch count: {counts.total():,} words, {len(counts):,} of them distinct\n")
    for word, count in counts.most_common(5):
        print(f"{count:8,} {word}")
    show(app)
    return app


def autoscale(cluster: Cluster, app: WordCount) -> None:
    say(f"Applying a second app with `autoscale`, whose step waits {WAIT_MS} ms for each record")
    step, phases = (
        LoadStep(cluster, app.namespace, app.kafka, say),
        Phases(low=5, high=30, scale_down_delay=10),
    )
    step.start(phases)
    step.run(phases)


def keep(cluster: Cluster, app: WordCount) -> None:
    print(
        "The cluster stays up until Ctrl-C. These wrappers leave your own kube context alone.\n"
        "In another root shell:\n\n"
        f"  export PATH={cluster.kubectl_script.parent}:$PATH\n"
        f"  kubectl -n {app.namespace} get streamapps\n"
        f"  kubectl -n {app.namespace} scale {app.resource} --replicas=1\n"
        f"  kubectl -n {app.namespace} describe {app.resource}\n",
        flush=True,
    )
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the cluster up until Ctrl-C")
    arguments = parser.parse_args()
    if reason := why_cluster_cannot_run():
        sys.exit(f"error: {reason}. `make demo` needs no cluster.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Starting Kubernetes (the first run downloads it)")
    with Cluster() as cluster:
        try:
            app = count_words(cluster)
            autoscale(cluster, app)
        except Exception:
            print(cluster.diagnostics(), file=sys.stderr)
            raise
        if arguments.keep:
            keep(cluster, app)
    say("The cluster and the broker are gone")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
