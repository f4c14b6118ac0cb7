"""The configuration and command line of each Kubernetes component, for a cluster of one node."""

import json
import secrets
from pathlib import Path

from tests.harness.processes import run
from tests.harness.tools import container_tools, kubernetes_programs

NODE_NAME = "test-node"
NODE_ZONE = "test-zone"
NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/24"
SERVICE_NETWORK = "10.96.0.0/24"
API_SERVICE_ADDRESS = "10.96.0.1"

Command = list[str | Path]


def write_credentials(directory: Path) -> None:
    """Write the administrator's kubeconfig, and the keys that the API server needs."""
    token = secrets.token_hex()
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run(kubernetes_programs() / "openssl", "genrsa", "-out", directory / "service-accounts.key", "2048")
    server = {
        "server": "https://127.0.0.1:6443",
        "tls-server-name": "kubernetes",
        "certificate-authority": "certificates/apiserver.crt",
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "headrace-test",
        "contexts": [{"name": "headrace-test", "context": {"cluster": "headrace-test", "user": "admin"}}],
        "clusters": [{"name": "headrace-test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    _write_json(directory / "kubeconfig", kubeconfig)


def etcd() -> Command:
    return [kubernetes_programs() / "etcd", "--data-dir=/var/lib/etcd"]


def api_server() -> Command:
    return [
        kubernetes_programs() / "kube-apiserver",
        f"--advertise-address={NODE_ADDRESS}",
        f"--service-cluster-ip-range={SERVICE_NETWORK}",
        "--etcd-servers=http://127.0.0.1:2379",
        # This feature needs a newer etcd, and otherwise fills the log with timeouts.
        "--feature-gates=SizeBasedListCostEstimate=false",
        "--cert-dir=certificates",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        # As on OpenShift: setting blockOwnerDeletion needs its own permission.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--kubelet-preferred-address-types=InternalIP",
    ]


def controller_manager() -> Command:
    return [
        *_only_replica("kube-controller-manager"),
        "--root-ca-file=certificates/apiserver.crt",
        "--service-account-private-key-file=service-accounts.key",
        "--flex-volume-plugin-dir=/var/lib/volume-plugins",
        "--node-monitor-period=1s",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]


def scheduler() -> Command:
    return _only_replica("kube-scheduler")


def proxy() -> Command:
    return [
        kubernetes_programs() / "kube-proxy",
        "--kubeconfig=kubeconfig",
        "--proxy-mode=nftables",
        # Zero leaves each of these as the host has it.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--conntrack-tcp-timeout-established=0",
        "--oom-score-adj=0",
    ]


def kubelet(directory: Path) -> Command:
    configuration = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": "/var/lib/volume-plugins",
        # There is no DNS server. A lookup sent to the pod's own loopback fails at once.
        "clusterDNS": ["127.0.0.1"],
        "resolvConf": "",
        # Its port is reachable only inside the namespaces.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # Leave the host's cgroups and kernel settings alone.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "featureGates": {"KubeletInUserNamespace": True},
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "failSwapOn": False,
        # Never evict a pod or delete an image: there is no registry to pull it from again.
        "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": False,
    }
    return [
        kubernetes_programs() / "kubelet",
        f"--config={_write_json(directory / 'kubelet.json', configuration)}",
        "--kubeconfig=kubeconfig",
        f"--node-ip={NODE_ADDRESS}",
        f"--node-labels=topology.kubernetes.io/zone={NODE_ZONE}",
    ]


def containerd(directory: Path, pause_image: str) -> Command:
    addresses = {"type": "host-local", "ranges": [[{"subnet": POD_NETWORK, "gateway": NODE_ADDRESS}]]}
    bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "ipam": addresses}
    (directory / "cni").mkdir()
    _write_json(directory / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})

    # Only in rootless mode does runc accept cgroups that it cannot write to.
    runc = directory / "rootless-runc"
    runc.write_text('#!/bin/sh\nexec runc --rootless=true "$@"\n')
    runc.chmod(0o755)

    configuration = directory / "containerd.toml"
    configuration.write_text(f"""\
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.monitor.v1.cgroups",
  "io.containerd.snapshotter.v1.aufs",
]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni.bin_dir = "{container_tools()}/usr/lib/cni"
cni.conf_dir = "{directory}/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.BinaryName = "{runc}"
""")
    return ["containerd", f"--config={configuration}"]


def _only_replica(program: str) -> Command:
    return [
        kubernetes_programs() / program,
        "--kubeconfig=kubeconfig",
        "--leader-elect=false",
        "--secure-port=0",
    ]


def _write_json(path: Path, content: object) -> Path:
    path.write_text(json.dumps(content, indent=2))
    return path
