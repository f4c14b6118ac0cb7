"""The programs that make up the test cluster, and whether this machine can run them."""

import functools
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from tests.harness.cache import cached
from tests.harness.conda import conda_environment
from tests.harness.debian import unpack_debian_packages
from tests.harness.processes import run

KUBERNETES_VERSION = "1.34.3"
_CONDA_PACKAGES = (
    *(f"kubernetes-{part} {KUBERNETES_VERSION}.*" for part in ("server", "node", "client")),
    "etcd 3.4.*",
    "openssl",
)
_DEBIAN_PACKAGES = (
    "busybox-static",
    "containerd",
    "containernetworking-plugins",
    "iproute2",
    "netavark",
    "nftables",
    "runc",
)


@functools.cache
def why_cluster_cannot_run() -> str | None:
    if sys.platform != "linux":
        return "the test cluster needs Linux"
    if os.geteuid() != 0:
        return "the test cluster needs root"
    if missing := [program for program in ("apt-get", "unshare", "nsenter") if not shutil.which(program)]:
        return f"the test cluster needs a Debian-like system with {', '.join(missing)}"
    trial = run("unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "true", check=False)
    if trial.returncode != 0:
        return f"the test cluster needs to create namespaces: {trial.stderr.strip()}"
    return None


def helm_program() -> Path:
    """Helm alone, which needs neither root nor a cluster to lint or render a chart."""
    return conda_environment("helm", ["kubernetes-helm 4.*"]) / "bin/helm"


def prometheus_program() -> Path:
    return conda_environment("prometheus", ["prometheus >=2.34"]) / "bin/prometheus"


def coredns_program() -> Path:
    return conda_environment("coredns", ["coredns"]) / "bin/coredns"


def lua_program() -> Path:
    return conda_environment("lua", ["lua 5.*"]) / "bin/lua"


def promtool_program() -> Path:
    # conda-forge's package has only the server.
    packages = ["prometheus"]
    return (
        cached("promtool", packages, lambda root: unpack_debian_packages(packages, root)) / "usr/bin/promtool"
    )


def buildah_program() -> Path:
    # Debian's build re-executes itself without LD_LIBRARY_PATH, so it cannot run unpacked.
    return conda_environment("buildah", ["buildah 1.*"]) / "bin/buildah"


def kubernetes_programs() -> Path:
    return conda_environment("kubernetes", _CONDA_PACKAGES) / "bin"


def container_tools() -> Path:
    """Return the root under which the Debian packages are unpacked."""
    return cached("containers", _DEBIAN_PACKAGES, lambda root: unpack_debian_packages(_DEBIAN_PACKAGES, root))


def container_tools_environment() -> dict[str, str]:
    root = container_tools()
    libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    programs = [str(root / directory) for directory in ("usr/bin", "usr/sbin", "bin", "sbin")]
    return {
        "PATH": os.pathsep.join([*programs, os.environ["PATH"]]),
        "LD_LIBRARY_PATH": f"{root}/usr/{libraries}:{root}/{libraries}",
    }
