"""Puts whole files under a directory, on a disk or on S3. No reader can see a part of one."""

import os
import uuid
from pathlib import Path
from typing import Any

import fsspec

from headrace.model.sink_options import FilesOptions, S3Options

# Readers of tables pass over names that start with a dot.
_UNFINISHED = ".headrace"


def open_directory(options: FilesOptions) -> "LocalDirectory | Bucket":
    if options.path.startswith("s3://"):
        return Bucket(options.s3 or S3Options())
    fixed, mark, _ = options.path.partition("%")
    root = fixed.rpartition("/")[0] if mark else fixed
    return LocalDirectory(root or ("/" if fixed.startswith("/") else "."))


class LocalDirectory:
    def __init__(self, root: str) -> None:
        self._unfinished = _local(root) / _UNFINISHED
        self._unfinished.mkdir(parents=True, exist_ok=True)

    def put(self, path: str, series: str, content: bytes) -> None:
        """`series` names those whose unfinished files, left by a crash, this one may remove."""
        for left in self._unfinished.glob(f"{series}-*"):
            left.unlink(missing_ok=True)
        draft, final = self._unfinished / f"{series}-{uuid.uuid4().hex}", _local(path)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        final.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(final)
        # The offset is committed next, so the new names too must outlast a loss of power.
        for parent in final.parents[: len(final.parents) - len(self._unfinished.parents) + 1]:
            descriptor = os.open(parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class Bucket:
    def __init__(self, options: S3Options) -> None:
        key, secret = (each and each.read() for each in (options.access_key_id, options.secret_access_key))
        self._files: Any = fsspec.filesystem(
            "s3",
            key=key,
            secret=secret,
            endpoint_url=options.endpoint,
            client_kwargs={"region_name": options.region},
            # Headrace tries again itself, and says meanwhile what it waits for.
            config_kwargs={"retries": {"total_max_attempts": 1}},
            skip_instance_cache=True,
            use_listings_cache=False,
        )

    def put(self, path: str, _series: str, content: bytes) -> None:
        """An object appears only when its upload is complete."""
        self._files.pipe_file(path, content)


def _local(path: str) -> Path:
    return Path(path.removeprefix("file://")).expanduser().absolute()
