"""Container images, built by buildah with no Docker engine and no registry.

Builds have no network: wheels are downloaded beforehand, by pip with the user's own settings.
"""

import contextlib
import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cache import cache_directory, cached, locked
from tests.harness.conda import install_conda_packages
from tests.harness.debian import unpack_debian_packages
from tests.harness.processes import run
from tests.harness.released import released_tree
from tests.harness.tools import buildah_program, container_tools, container_tools_environment

PROJECT = Path(__file__).resolve().parents[2]

_BASE = "localhost/python-base:dev"
_EXTRAS = ("avro", "files", "jsonschema", "operator", "postgres", "protobuf")
_BASE_CONDA_PACKAGES = ("python 3.13.* *_cp313", "pip")
_BASE_DEBIAN_PACKAGES = ("busybox-static", "libstdc++6")
_BASE_DOCKERFILE = """\
FROM scratch
COPY . /
ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""
_PAUSE_DOCKERFILE = """\
FROM scratch
COPY busybox /busybox
USER 65535:65535
ENTRYPOINT ["/busybox", "sleep", "inf"]
"""

# A build leaves no mount, process or file outside the cache, even when it is interrupted.
_IN_PRIVATE_NAMESPACES = (
    *("unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"),
    *("sh", "-ec", 'mount -t tmpfs scratch /run; mount -t tmpfs scratch /var/lib; exec "$@"', "sh"),
)


@dataclass(frozen=True)
class Image:
    """An image to pass to `Cluster.import_image`, which builds it from the working tree as it is then."""

    name: str
    dockerfile: str
    context: Path | Mapping[str, str]
    parent: "Image | None" = None

    def write_archive(self, archive: Path) -> None:
        with _image_store() as store:
            store.build(self)
            store.export(self, archive)
            if self.parent:
                store.buildah("rmi", self.name)
            # Earlier builds, now untagged. Layers that the latest build shares with them stay.
            store.buildah("rmi", "--prune")


def headrace_image() -> Image:
    """The project's own Dockerfile, on a base that stands in for `python:3.13-slim`."""
    return Image("localhost/headrace:dev", (PROJECT / "Dockerfile").read_text(), PROJECT)


def derived_image(name: str, files: Path | Mapping[str, str], *steps: str) -> Image:
    """A user's image `localhost/<name>:dev`: ours, plus a directory, or texts by relative path, in /app."""
    parent = headrace_image()
    dockerfile = "\n".join([f"FROM {parent.name}", "COPY . /app/", *steps, ""])
    return Image(f"localhost/{name}:dev", dockerfile, files, parent)


def released_image() -> Image:
    """Ours, with the released runtime and operator first on the Python path."""
    path = "ENV PYTHONPATH=/app/runtime:/app/operator"
    return derived_image(
        "released", released_tree(), path, "USER 0", "RUN python -m compileall -q /app", "USER 65532:65532"
    )


def pause_image() -> Image:
    """The container that holds a pod's namespaces open."""
    busybox = shutil.which("busybox", path=container_tools_environment()["PATH"])
    return Image("localhost/pause:dev", _PAUSE_DOCKERFILE, Path(busybox).parent)


class _ImageStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._policy = f"--signature-policy={buildah_program().parents[1] / 'etc/containers/policy.json'}"

    def buildah(self, *arguments: str | Path) -> None:
        run(
            *_IN_PRIVATE_NAMESPACES,
            *(buildah_program(), "--root", self._directory / "layers", "--runroot=/run/buildah"),
            *arguments,
            # buildah looks for netavark even when a build has no network.
            env={"CONTAINERS_HELPER_BINARY_DIR": str(container_tools() / "usr/lib/podman"), "TMPDIR": "/run"},
        )

    def export(self, image: Image, archive: Path) -> None:
        destination = f"docker-archive:{archive}:{image.name}"
        self.buildah("push", self._policy, image.name, destination)

    def build(self, image: Image) -> None:
        if image.parent:
            self.build(image.parent)
        with tempfile.TemporaryDirectory() as scratch:
            dockerfile = Path(scratch, "Dockerfile")
            dockerfile.write_text(image.dockerfile)
            context = image.context
            if not isinstance(context, Path):
                context = _write_files(Path(scratch, "context"), context)
            self.buildah(
                *("build", "--isolation=chroot", "--pull-never", "--layers", self._policy),
                # The defaults are above the hard limits of many machines.
                *("--ulimit=nofile=1024", "--ulimit=nproc=1024"),
                f"--build-arg=BASE_IMAGE={_BASE}",
                f"--volume={self._directory / 'wheels'}:/wheels:ro",
                *("--file", dockerfile, "--tag", image.name, context),
            )


@contextlib.contextmanager
def _image_store() -> Iterator[_ImageStore]:
    pyproject = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    requirements = [
        *pyproject["build-system"]["requires"],
        *pyproject["project"]["dependencies"],
        *(each for extra in _EXTRAS for each in pyproject["project"]["optional-dependencies"][extra]),
    ]
    constraints = PROJECT / "constraints.txt"

    def create(directory: Path) -> None:
        root = directory / "base"
        _install_base(root)
        # The image's own Python chooses the wheels, and writes no bytecode into the base.
        pip = (root / "usr/local/bin/python", "-B", "-m", "pip")
        run(*pip, "download", "--dest", directory / "wheels", "--constraint", constraints, *requirements)
        _ImageStore(directory).build(Image(_BASE, _BASE_DOCKERFILE, root))
        shutil.rmtree(root)

    base = (_BASE_DOCKERFILE, *_BASE_CONDA_PACKAGES, *_BASE_DEBIAN_PACKAGES)
    with locked("image-build"):
        directory = cached("images", [*base, *requirements, constraints.read_text()], create)
        for outdated in set(cache_directory().glob("images-*")) - {directory}:
            shutil.rmtree(outdated)
        yield _ImageStore(directory)


def _install_base(root: Path) -> None:
    prefix = root / "usr/local"
    prefix.mkdir(parents=True)
    install_conda_packages(_BASE_CONDA_PACKAGES, prefix, runs_at="/usr/local")
    unpack_debian_packages(_BASE_DEBIAN_PACKAGES, root, standalone=True)

    # Bytecode goes too, as in the official image: the Dockerfile has to compile it.
    unneeded = ["usr/share/doc", "usr/local/include", "usr/local/share/man", "usr/local/**/__pycache__"]
    for directory in [path for pattern in unneeded for path in root.glob(pattern)]:
        shutil.rmtree(directory)

    # Before Debian 13 and Ubuntu 24.04, packages hold /bin and /lib64; since then they are links to /usr.
    for name in ("bin", "lib", "lib64"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for applet in set(run(root / "bin/busybox", "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)


def _write_files(directory: Path, files: Mapping[str, str]) -> Path:
    directory.mkdir()
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory
