"""A schema's id may be in a record's headers, in place of the first bytes of its key or value."""

from headrace._serdes.records import Headers

KEY_ID, VALUE_ID = "__key_schema_id", "__value_schema_id"


def with_schema_id(data: bytes, header: str, headers: Headers) -> bytes:
    """The header holds exactly the bytes that would have come first."""
    return next((content + data for name, content in headers or () if name == header and content), data)


def without_schema_ids(headers: Headers) -> Headers:
    return [header for header in headers or () if header[0] not in (KEY_ID, VALUE_ID)] or None
