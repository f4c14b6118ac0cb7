"""The database and the bucket that the chaos run's sinks write to."""

import contextlib
import copy

from tests.harness.postgres import running_postgres
from tests.harness.s3 import running_s3
from tests.sinks.places import OnS3

_TABLES = {"order-rows": "id int, buyer text", "tally-rows": "grp int PRIMARY KEY, orders numeric"}


@contextlib.contextmanager
def running_targets(directory):
    with running_postgres(directory) as postgres, running_s3(directory) as s3:
        yield postgres, s3


class Targets:
    """One app's tables and files, each under its sink's name."""

    def __init__(self, postgres, s3, app_id):
        self.postgres = postgres
        self._files = OnS3(s3, app_id)
        self._tables = {store: f"{app_id}_{store.replace('-', '_')}" for store in _TABLES}
        for store, columns in _TABLES.items():
            postgres.sql(f"CREATE TABLE {self._tables[store]} ({columns})")

    def fill_in(self, steps):
        """The manifest cannot know where the servers listen."""
        steps = copy.deepcopy(steps)
        for sink in (step["sink"] for step in steps if "sink" in step):
            if "postgres" in sink:
                sink["postgres"] |= {"url": self.postgres.url, "table": self._tables[sink["store"]]}
            else:
                sink["files"] |= self._files.target(f"/{sink['files']['path']}")["files"]
        return steps

    def read(self):
        """The rows of each sink, for the checker. Those of files end with their directory."""
        files = self._files.files().items()
        return {
            **{store: self.postgres.sql(f"TABLE {table}") for store, table in self._tables.items()},
            "order-files": [
                (row["id"], row["buyer"], path.split("/")[0]) for path, rows in files for row in rows
            ],
        }
