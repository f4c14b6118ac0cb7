import json
import os
import socket

import pytest

from tests.cluster.installation import create_namespace
from tests.harness.cluster import Cluster
from tests.harness.image import pause_image
from tests.harness.lifetime import ENDINGS, assert_nothing_outlives_its_owner
from tests.harness.waiting import wait_for

# Echoes a record through RocksDB on a volume, asks the API server for its version, and serves the results.
PROBE = """
import http.server, json, os, pathlib, re, subprocess, sys
import confluent_kafka, kopf, kubernetes, rocksdict

consumer = confluent_kafka.Consumer({"bootstrap.servers": sys.argv[1], "group.id": "probe"})
consumer.assign([confluent_kafka.TopicPartition("to-pod", 0, 0)])
state = rocksdict.Rdict("/state/db")
state["greeting"] = consumer.poll(60).value()
producer = confluent_kafka.Producer({"bootstrap.servers": sys.argv[1]})
producer.produce("from-pod", state["greeting"].upper())
producer.flush(60)

kubernetes.config.load_incluster_config()
imports = [sys.executable, "-v", "-c", "import kopf, headrace, headrace_operator"]
import_trace = subprocess.run(imports, check=True, capture_output=True, text=True).stderr
pathlib.Path("/state/report").write_text(json.dumps({
    "user": os.getuid(),
    "code loaded from": sorted(set(re.findall("code object from .*[.](pyc?)", import_trace))),
    "kubernetes": kubernetes.client.VersionApi().get_code().major,
}))
os.chdir("/state")
http.server.test(http.server.SimpleHTTPRequestHandler, port=8000, bind="0.0.0.0")
"""


class ClusterRunningAPod(Cluster):
    """Containers leave the process group of containerd, so they are the likeliest to be left behind."""

    def __enter__(self):
        super().__enter__()
        self.kubectl("run", "idle", f"--image={pause_image().name}")
        self.kubectl("wait", "pod/idle", "--for=condition=Ready", "--timeout=60s")
        return self


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_in_a_cluster_outlives_the_process_that_started_it(ending):
    programs = {"etcd", "kube-apiserver", "kubelet", "containerd-shim", "busybox"}
    assert_nothing_outlives_its_owner(ClusterRunningAPod, ending, programs)


def test_a_restricted_pod_reaches_kafka_its_volume_and_the_api_server(cluster, broker, operator):
    broker.create_topic("to-pod", 1)
    broker.create_topic("from-pod", 1)
    broker.produce("to-pod", [(None, b"hello")])

    create_namespace(cluster, "harness")
    wait_for("the service account", lambda: cluster.get("serviceaccount/default", "--namespace=harness"))
    manifest = probe_manifest(operator.image, broker.bootstrap_servers)
    cluster.kubectl("create", "--namespace=harness", "--filename=-", input=manifest)

    address = cluster.get("service/probe", "--namespace=harness")["spec"]["clusterIP"]
    report = wait_for("the pod's report", lambda: cluster.http_get(f"http://{address}:8000/report"))
    assert json.loads(report) == {"user": 65532, "code loaded from": ["pyc"], "kubernetes": "1"}
    assert [message.value() for message in broker.read("from-pod")] == [b"HELLO"]
    assert '"GET /report HTTP/1.1" 200' in cluster.diagnostics()
    cluster.kubectl("delete", "namespace", "harness", "--wait=false")


def test_the_clients_ignore_the_settings_of_the_user(cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("HELM_KUBECONTEXT", "production")

    cluster.helm("list")
    assert cluster.kubectl("config", "current-context").stdout == "headrace-test\n"
    assert cluster.get("nodes")["items"]
    assert os.listdir(tmp_path) == []


def test_a_thread_is_in_the_network_of_the_cluster_only_inside_the_block(cluster):
    interfaces = socket.if_nameindex()
    with pytest.raises(ZeroDivisionError), cluster.network():
        assert "pods" in dict(socket.if_nameindex()).values()
        raise ZeroDivisionError
    assert socket.if_nameindex() == interfaces


def probe_manifest(image, bootstrap_servers):
    return f"""
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: probe}}
spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
---
apiVersion: v1
kind: Service
metadata: {{name: probe}}
spec: {{selector: {{app: probe}}, ports: [{{port: 8000}}]}}
---
apiVersion: v1
kind: Pod
metadata: {{name: probe, labels: {{app: probe}}}}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{{name: state, persistentVolumeClaim: {{claimName: probe}}}}]
  containers:
    - name: probe
      image: {image}
      command: [python, -c, {json.dumps(PROBE)}, "{bootstrap_servers}"]
      workingDir: /state
      volumeMounts: [{{name: state, mountPath: /state}}]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {{drop: [ALL]}}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {{type: RuntimeDefault}}
"""
