"""References to secrets, and how a process reads them. A manifest never holds a secret itself."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import AfterValidator, Field, model_validator

from headrace._errors import CredentialMissingError
from headrace.model.base import Model

SECRETS_DIR = "/etc/headrace/secrets"
_SECRETS_DIR_VARIABLE = "HEADRACE_SECRETS_DIR"
_MAX_BYTES = 1 << 20


class Credential(Model):
    secret: str | None = Field(None, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)
    """The name of a Secret in the app's namespace."""
    key: str | None = Field(None, pattern=r"^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$", max_length=253)
    """The key in that Secret, where it is not the usual one."""
    file: str | None = Field(None, min_length=1, max_length=4096)
    """The path of a file, in place of secret."""
    env: str | None = Field(None, min_length=1, max_length=253)
    """The name of an environment variable, in place of secret."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_reference(cls, fields: Any) -> Any:
        # The usual message would quote the text, which is likely the secret.
        if not isinstance(fields, dict | Credential):
            raise ValueError("a secret cannot stand here: write {secret: NAME}, {file: PATH} or {env: NAME}")
        return fields

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.secret, self.file, self.env].count(None) != 2:
            raise ValueError("give one of secret, file and env")
        if self.key is not None and self.secret is None:
            raise ValueError("key goes only with secret")
        return self

    @property
    def path(self) -> Path:
        """Of one that is not in the environment."""
        secrets = Path(os.environ.get(_SECRETS_DIR_VARIABLE, SECRETS_DIR))
        return Path(self.file) if self.file else secrets / f"{self.secret}/{self.key}"

    def read(self) -> str:
        """Without the line ending that an editor or `echo` adds."""
        if self.env is not None:
            where, text = f"the environment variable {self.env}", os.environ.get(self.env, "")
        else:
            where = f"the key {self.key} of the Secret {self.secret}" if self.secret else "the credential"
            where += f", at {self.path},"
            try:
                with self.path.open("rb") as file:
                    content = file.read(_MAX_BYTES + 1)
            except OSError as error:
                raise CredentialMissingError(f"{where} cannot be read: {error.strerror}") from None
            if len(content) > _MAX_BYTES:
                raise CredentialMissingError(f"{where} has more than {_MAX_BYTES} bytes")
            text = content.decode(errors="replace")
        if "\0" in text or "\ufffd" in text:
            raise CredentialMissingError(f"{where} is not text: certificates and keys must be PEM")
        if not (text := text.rstrip("\r\n")):
            raise CredentialMissingError(f"{where} is missing or empty")
        return text


def usual_key(key: str) -> AfterValidator:
    """Annotates a Credential with the key that it has in a Secret, unless it names another."""
    return AfterValidator(
        lambda given: given.model_copy(update={"key": given.key or key}) if given.secret else given
    )


def credentials_in(data: object) -> Iterator[Credential]:
    if isinstance(data, Credential):
        yield data
    elif isinstance(data, Model | list):
        for part in data if isinstance(data, list) else vars(data).values():
            yield from credentials_in(part)
