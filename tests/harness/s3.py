"""A real S3 server, SeaweedFS, on loopback."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import s3fs

from tests.harness.conda import conda_environment
from tests.harness.kafka import free_addresses
from tests.harness.processes import Server
from tests.harness.waiting import wait_for

_HOST = "127.0.0.1"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_OPTIONS = (
    f"-ip={_HOST}",
    f"-ip.bind={_HOST}",
    "-master.telemetry=false",
    "-master.peers=none",
    "-master.volumeSizeLimitMB=256",
    "-volume.max=100",
    "-volume.minFreeSpace=0",
    "-s3",
    "-s3.port.iceberg=0",
    # Relative, since a socket's path must be short.
    "-s3.localSocket=s3.sock",
    "-filer.localSocket=filer.sock",
    "-s3.config=identities.json",
)


# By default a bucket gets seven volumes.
_ONE_VOLUME = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}


class S3:
    """It has one bucket. `files` is an fsspec file system that reaches it."""

    bucket, region, access_key_id, secret_access_key = "lake", "us-east-1", "test-key", "test-secret-key"

    def __init__(self, directory: Path) -> None:
        ports = [address.partition(":")[2] for address in free_addresses(_HOST, len(_PORTS))]
        self._ports = dict(zip(_PORTS, ports, strict=True))
        self.endpoint = f"http://{_HOST}:{self._ports['s3.port']}"
        self.log = directory / "s3.log"
        self._data = directory / "s3"
        self._server: Server | None = None
        self._data.mkdir(parents=True)
        keys = {"accessKey": self.access_key_id, "secretKey": self.secret_access_key}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin"]}
        (self._data / "identities.json").write_text(json.dumps({"identities": [identity]}))
        for name, text in (("access-key", self.access_key_id), ("secret-key", self.secret_access_key)):
            (self._data / name).write_text(text)
        self.files = s3fs.S3FileSystem(
            key=self.access_key_id,
            secret=self.secret_access_key,
            endpoint_url=self.endpoint,
            client_kwargs={"region_name": self.region},
            config_kwargs={"retries": {"total_max_attempts": 1}},
            skip_instance_cache=True,
            use_listings_cache=False,
        )

    @property
    def options(self) -> dict[str, Any]:
        """For the `s3` of a sink of files."""
        return {
            "endpoint": self.endpoint,
            "region": self.region,
            "accessKeyId": {"file": str(self._data / "access-key")},
            "secretAccessKey": {"file": str(self._data / "secret-key")},
        }

    def start(self) -> None:
        """Returns once it stores objects, though for 15 s a write may wait. It keeps its port and data."""
        weed = conda_environment("seaweedfs", ["seaweedfs 4.*"]) / "bin/weed"
        ports = [f"-{name}={port}" for name, port in self._ports.items()]
        command = [weed, "-logtostderr", "server", f"-dir={self._data}", *_OPTIONS, *ports]
        self._server = server = Server(command, self.log, _ONE_VOLUME, self._data)

        def stores() -> bool:
            server.ensure_running()
            if not self.files.exists(self.bucket):
                self.files.mkdir(self.bucket)
            self.files.pipe_file(f"{self.bucket}/.ready", b"ready")
            return True

        wait_for("the S3 server to start", stores, timeout=120, longest_pause=0.2)

    def stop(self) -> None:
        if self._server is not None:
            self._server.kill()
        # It has no option for where these go.
        for name, port in self._ports.items():
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def read(self, prefix: str) -> dict[str, bytes]:
        """The objects under a prefix of the bucket, by their paths below it."""
        root = f"{self.bucket}/{prefix}/"
        paths = self.files.find(root)
        contents = self.files.cat_ranges(paths, None, None, on_error="raise") if paths else []
        return {path.removeprefix(root): content for path, content in zip(paths, contents, strict=True)}


@contextlib.contextmanager
def running_s3(directory: Path) -> Iterator[S3]:
    """Meanwhile no AWS client here, or in a process started from here, asks a metadata service for keys."""
    with mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"):
        s3 = S3(directory)
        try:
            s3.start()
            yield s3
        finally:
            s3.stop()
