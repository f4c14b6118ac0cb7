"""confluent-kafka's registry client, with every fault that is not a record's made a SerdeUnavailable."""

from collections.abc import Callable
from functools import partial
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from headrace._errors import CredentialMissingError, SerdeUnavailable
from headrace.model.kafka import SchemaRegistry

# One short attempt: the thread, which must not look hung, does the waiting.
_PATIENCE = {"timeout": 4, "max.retries": 0}
_SCHEMA_NOT_FOUND = 40403
_LARGEST_ID = 2**31 - 1


class RegistryClient:
    def __init__(self, spec: SchemaRegistry) -> None:
        self._spec = spec
        self._client: SchemaRegistryClient | None = None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def get_schema(self, schema_id: int, *arguments: Any, **options: Any) -> Any:
        # A registry would answer as it does to a wrong URL.
        if schema_id > _LARGEST_ID:
            raise ValueError(f"{schema_id} is not a schema id")
        return self._call("get_schema", schema_id, *arguments, **options)

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        registry = f"the schema registry at {self._spec.url}"
        try:
            self._client = self._client or SchemaRegistryClient(self._settings())
            return getattr(self._client, method)(*arguments, **options)
        except CredentialMissingError as error:
            outage = SerdeUnavailable(str(error), error.reason)
        except SchemaRegistryError as error:
            if _names_no_schema(method, error):
                raise
            if error.http_status_code < 500 and error.http_status_code not in (408, 429):
                about = f" about {arguments[0]}" if arguments else ""
                message = f"{registry} refused a request{about}: {error!s:.500}"
                outage = SerdeUnavailable(message, "SchemaRegistryRefused")
            else:
                outage = SerdeUnavailable(f"{registry} fails: {error!s:.500}", "SchemaRegistryUnreachable")
        except Exception as error:
            message = f"{registry} does not answer: {type(error).__name__}: {error}"
            outage = SerdeUnavailable(message, "SchemaRegistryUnreachable")
        # The next one reads its credentials afresh.
        self._client = None
        raise outage

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"url": self._spec.url, **_PATIENCE}
        if login := self._spec.read_login():
            settings["basic.auth.user.info"] = ":".join(login)
        if tls := self._spec.tls:
            for name, file in (("ca", tls.ca), ("certificate", tls.certificate), ("key", tls.private_key)):
                if file is not None:
                    # The library would not say which file is missing.
                    file.read()
                    settings[f"ssl.{name}.location"] = str(file.path)
            if tls.private_key_password:
                settings["ssl.key.password"] = tls.private_key_password.read()
        return settings


def _names_no_schema(method: str, error: SchemaRegistryError) -> bool:
    """Whether a record's first bytes name a schema that does not exist."""
    if method == "get_schema_by_guid":
        # Most registries know no GUIDs, and any corrupt record that starts with 01 looks like one.
        return error.http_status_code == 404
    return method == "get_schema" and error.error_code == _SCHEMA_NOT_FOUND
