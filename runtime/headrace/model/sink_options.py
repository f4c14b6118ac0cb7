"""The options of the sinks that come with Headrace."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from headrace.model.base import Duration, Model
from headrace.model.credentials import Credential, usual_key
from headrace.model.durations import check_duration_between
from headrace.model.kafka import Url
from headrace.model.workload import Quantity, parse_quantity

COLUMN_TYPE = re.compile(
    r"string|binary|bool|int32|int64|float|double|date|timestamp|decimal\((\d\d?), ?(\d\d?)\)"
)

Column = Annotated[str, Field(min_length=1, max_length=200)]
Columns = Annotated[
    list[Column],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    WithJsonSchema({"$comment": "name or list", "x-kubernetes-preserve-unknown-fields": True}),
]


class RowOptions(Model):
    key: Columns | None = None
    """The column, or columns, that take the record's key. A window's start and end follow its key."""
    value: Column = "value"
    """The column for a value that is not an object, such as a count."""


def _text_or_reference(url: Any) -> Any:
    return Credential.model_validate(url) if isinstance(url, dict) else url


def _with_usual_key(url: str | Credential) -> str | Credential:
    return url if isinstance(url, str) else usual_key("uri").func(url)  # type: ignore[call-arg]


class PostgresOptions(RowOptions):
    url: Annotated[
        str | Credential,
        BeforeValidator(_text_or_reference),
        AfterValidator(_with_usual_key),
        WithJsonSchema({"$comment": "text or reference", "x-kubernetes-preserve-unknown-fields": True}),
    ]
    """A libpq URL with no password, or a reference to a whole one, usually under the key uri."""
    password: Annotated[Credential, usual_key("password")] | None = None
    """The password, where the URL has none, usually under the key password."""
    table: str = Field(min_length=1, max_length=300)
    """The table as SQL names it, such as shop.orders. It must exist."""
    mode: Literal["append", "upsert"] | None = None
    """upsert keeps one row for each key, and deletes it for a null value. It is the default for a table, and
    append for a stream. If key is not given, upsert matches rows by the table's primary key."""
    columns: list[Column] | None = Field(None, min_length=1, max_length=1600)
    """The only columns to write beside the key's. By default every field needs a column."""


class S3Options(Model):
    endpoint: Url | None = None
    """The address of a store other than Amazon's."""
    region: str | None = Field(None, min_length=1, max_length=100)
    """The bucket's region."""
    access_key_id: Annotated[Credential, usual_key("AWS_ACCESS_KEY_ID")] | None = None
    """Usually under the key AWS_ACCESS_KEY_ID. The default is whatever the AWS SDK finds."""
    secret_access_key: Annotated[Credential, usual_key("AWS_SECRET_ACCESS_KEY")] | None = None
    """Usually under the key AWS_SECRET_ACCESS_KEY."""

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("give both accessKeyId and secretAccessKey, or neither")
        return self


class FilesOptions(RowOptions):
    path: str = Field(min_length=1, max_length=1000)
    """A directory, or s3://BUCKET/PREFIX. %Y, %m, %d, %H and %M stand for each record's event time in UTC."""
    format: Literal["jsonl", "parquet"] = "jsonl"
    """JSON lines or Parquet."""
    partition_by: Columns | None = None
    """Fields that each add a directory FIELD=VALUE to the path."""
    roll_after: Duration = "1m"
    """How long a partition's records are gathered before they are written."""
    roll_size: Quantity = "32Mi"
    """Once this many bytes are gathered, they are written without waiting for rollAfter. From 1k to 1Gi."""
    columns: dict[str, str] | None = None
    """For Parquet, the only columns, each with its type: string, binary, bool, int32, int64, float, double,
    date, timestamp or decimal(P, S). By default each file takes its types from its values."""
    s3: S3Options | None = None
    """How to reach S3."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "://" in self.path and not self.path.startswith(("s3://", "file://")):
            raise ValueError("path must be a directory or s3://BUCKET/PREFIX")
        if set(re.findall("%(.?)", self.path)) - set("YmdHM%"):
            raise ValueError("in path, % goes before Y, m, d, H or M: write %% for the sign itself")
        if self.path.endswith((".parquet", ".jsonl")) and not self.path.endswith(self.format):
            raise ValueError(f"path names a directory for files of {self.format}: set format, or rename it")
        if self.s3 and not self.path.startswith("s3://"):
            raise ValueError("s3 goes only with a path that starts with s3://")
        if self.columns is not None and (self.format != "parquet" or not self.columns):
            raise ValueError("columns gives the types of at least one column of a Parquet file")
        for name, kind in (self.columns or {}).items():
            if not COLUMN_TYPE.fullmatch(kind):
                types = COLUMN_TYPE.pattern.rpartition("|")[0].replace("|", ", ")
                raise ValueError(f"the type of {name} is {kind!r}: choose from {types} and decimal(P, S)")
        if not 1000 <= parse_quantity(self.roll_size) <= 1 << 30:
            raise ValueError(f"rollSize must be from 1k to 1Gi, not {self.roll_size}")
        check_duration_between("rollAfter", self.roll_after, "1ms", "1d")
        return self
