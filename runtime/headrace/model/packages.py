"""The Python packages that an app installs before it starts."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from headrace.model.credentials import Credential, usual_key
from headrace.model.kafka import Login, Url

MAX_PINS_LENGTH = 32 << 10
PINS_FILE_VARIABLE, PACKAGES_DIR_VARIABLE = "HEADRACE_PINS_FILE", "HEADRACE_PACKAGES_DIR"

_VERSION = r"(?:[<>]=?|[=!~]=|===) *[\w.*+!-]+"
_MARKER = r";[\w .,<>=!~()'\"*+-]+"
_REQUIREMENT = re.compile(
    rf"[A-Za-z0-9][\w.-]* *+(?:\[[\w., -]*\] *+)?"
    rf"(?:@ *[a-z+]+://[!-~]+(?: +{_MARKER})?|(?:\(?{_VERSION}(?: *, *{_VERSION})*\)? *+)?(?:{_MARKER})?)",
    re.ASCII,
)


def _check_requirement(text: str) -> str:
    if re.search(r"://[^/@:]*:[^/@]*@|https?://[^/@]*@", text):
        raise ValueError("a manifest must hold no password: give it in packageIndex")
    if not _REQUIREMENT.fullmatch(text):
        raise ValueError("a requirement is one package with no options of pip, such as httpx>=0.28")
    return text


Requirement = Annotated[str, Field(max_length=1000), AfterValidator(_check_requirement)]


class PackageIndex(Login):
    url: Url
    """The address of a simple index, as pip's --index-url takes it."""
    ca: Annotated[Credential, usual_key("ca.crt")] | None = None
    """The PEM certificates to trust, usually under the key ca.crt. The default is pip's own."""
