"""Where a sink of files writes, and what a reader finds there."""

import io
import json

from pyarrow import parquet


class _Place:
    def files(self):
        """The rows of each file, by its path below the place, in the order of those."""
        return {path: _rows_in(path, content) for path, content in sorted(self.contents().items())}

    def rows(self):
        return [row for rows in self.files().values() for row in rows]


class Disk(_Place):
    def __init__(self, root):
        self.root = root

    def target(self, below="", **options):
        return {"files": {"path": f"{self.root}{below}", **options}}

    def contents(self):
        """As readers of tables do, it passes over what starts with a dot."""
        paths = {str(path.relative_to(self.root)): path for path in self.root.rglob("*")}
        return {name: path.read_bytes() for name, path in paths.items() if name[0] != "." and path.is_file()}


class OnS3(_Place):
    def __init__(self, s3, prefix):
        self._s3, self._prefix = s3, prefix

    def target(self, below="", **options):
        path = f"s3://{self._s3.bucket}/{self._prefix}{below}"
        return {"files": {"path": path, "s3": self._s3.options, **options}}

    def contents(self):
        return self._s3.read(self._prefix)


def _rows_in(path, content):
    if path.endswith(".parquet"):
        return parquet.read_table(io.BytesIO(content)).to_pylist()
    assert path.endswith(".jsonl") and content.endswith(b"\n"), f"{path} is not a whole file"
    return [*map(json.loads, content.splitlines())]
