"""The configuration and command line of each Kubernetes component, for a cluster of one node."""

import json
import secrets
import shlex
import sys
from pathlib import Path

from tests.harness.addresses import Addresses
from tests.harness.processes import run
from tests.harness.tools import container_tools, coredns_program, kubernetes_programs

NODE_NAME = "test-node"
NODE_ZONE = "test-zone"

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


def api_server(addresses: Addresses) -> Command:
    return [
        kubernetes_programs() / "kube-apiserver",
        f"--advertise-address={addresses.node}",
        f"--service-cluster-ip-range={addresses.services}",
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


def proxy(addresses: Addresses) -> Command:
    return [
        kubernetes_programs() / "kube-proxy",
        "--kubeconfig=kubeconfig",
        f"--bind-address={addresses.node}",
        "--proxy-mode=nftables",
        # Zero leaves each of these as the host has it.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--conntrack-tcp-timeout-established=0",
        "--oom-score-adj=0",
    ]


def coredns(directory: Path, addresses: Addresses) -> Command:
    """It runs on the node. There is no other server to ask, so any other name fails at once."""
    (directory / "Corefile").write_text(f"""\
. {{
    bind {addresses.node}
    errors
    kubernetes cluster.local {{
        kubeconfig kubeconfig
        ttl 1
    }}
}}
""")
    return [coredns_program(), "-conf", directory / "Corefile"]


def kubelet(directory: Path, addresses: Addresses) -> Command:
    configuration = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": "/var/lib/volume-plugins",
        "clusterDNS": [addresses.node],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        # Its port is reachable only inside the namespaces.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # Leave the host's cgroups and kernel settings alone.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "featureGates": {"KubeletInUserNamespace": True, "KubeletCrashLoopBackOffMax": True},
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "failSwapOn": False,
        # This only shortens the waits of a container that keeps failing.
        "crashLoopBackOff": {"maxContainerRestartPeriod": "3s"},
        # Never evict a pod or delete an image: there is no registry to pull it from again.
        "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": False,
    }
    return [
        kubernetes_programs() / "kubelet",
        f"--config={_write_json(directory / 'kubelet.json', configuration)}",
        "--kubeconfig=kubeconfig",
        f"--node-ip={addresses.node}",
        f"--node-labels=topology.kubernetes.io/zone={NODE_ZONE}",
    ]


def containerd(
    directory: Path, pause_image: str, addresses: Addresses, memory_cgroup: Path | None
) -> Command:
    ipam = {"type": "host-local", "ranges": [[{"subnet": addresses.pods, "gateway": addresses.node}]]}
    bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "ipam": ipam}
    (directory / "cni").mkdir()
    _write_json(directory / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})

    # Only in rootless mode does runc accept cgroups that it cannot write to.
    runc = directory / "rootless-runc"
    only_memory = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("only_memory.py"))])
    limits = f"""\
case " $* " in *" create "*)
    echo $$ > {memory_cgroup}/cgroup.procs
    {only_memory} "$@";;
esac
"""
    runc.write_text(f'#!/bin/sh\n{limits if memory_cgroup else ""}exec runc --rootless=true "$@"\n')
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
disable_cgroup = {json.dumps(memory_cgroup is None)}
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
