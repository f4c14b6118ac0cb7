"""Turns a manifest into StreamApps, or into messages that say what is wrong with it, and where."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from headrace._errors import Fault, InvalidSpecError
from headrace.model.app import KIND, StreamApp
from headrace.model.document import Document
from headrace.model.field_faults import field_faults
from headrace.model.kubectl_yaml import UnreadableYamlError, read_documents
from headrace.model.size import check_size
from headrace.model.spelling import suggestion

MAX_MANIFEST_BYTES = 1 << 20
_STANDARD_INPUT = 0


@dataclass(frozen=True)
class Manifest:
    """One StreamApp in a file, not yet checked."""

    path: Path
    document: Document

    def parse(self) -> StreamApp:
        with self.located():
            return parse_app(self.document.data)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the file and line before each fault that is raised inside."""
        try:
            yield
        except InvalidSpecError as error:
            faults = sorted(error.faults, key=self._line)
            raise type(error)(*map(self.locate, faults)) from error.__cause__

    def locate(self, fault: Fault) -> str:
        return f"{self.path}:{self._line(fault)}: {fault.message}"

    def _line(self, fault: Fault) -> int:
        if fault.path:
            return self.document.line_of(fault.path, fault.culprit)
        # The builder knows nothing of manifests, but starts each message with its place.
        if step := re.match(r"step (\d+) ", fault.message):
            return self.document.line_of(("spec", "topology", int(step[1]) - 1), fault.culprit)
        if code := re.match(r"spec\.code, line (\d+)", fault.message):
            return self.document.line_in_text(("spec", "code"), int(code[1]))
        return self.document.line_of(
            ("spec", "entrypoint" if fault.message.startswith("entrypoint") else "topology")
        )


def open_manifests(path: Path) -> list[Manifest]:
    """The StreamApps in a YAML or JSON file, which may hold other resources too. `-` is standard input."""
    try:
        with open(_STANDARD_INPUT if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
        if len(content) > MAX_MANIFEST_BYTES:
            raise InvalidSpecError(f"{path}: a manifest may have at most {MAX_MANIFEST_BYTES:,} bytes")
        documents = [item for document in read_documents(content) for item in _resources(document)]
    except OSError as error:
        raise InvalidSpecError(f"{path}: {error.strerror}") from None
    except UnreadableYamlError as error:
        raise InvalidSpecError(f"{path}:{error.line}: {error}") from None
    if apps := [Manifest(path, document) for document in documents if document.data.get("kind") == KIND]:
        return apps
    for document in documents:
        if hint := suggestion(kind := str(document.data.get("kind")), [KIND]):
            raise InvalidSpecError(f"{path}:{document.line_of(('kind',))}: unknown kind {kind!r:.60}{hint}")
    raise InvalidSpecError(f"{path}: no document in it has `kind: {KIND}`")


def open_manifest(path: Path) -> Manifest:
    first, *others = open_manifests(path)
    if others:
        raise InvalidSpecError(
            others[0].locate(Fault("a second StreamApp: give each its own file", ("kind",)))
        )
    return first


def read_manifest(path: Path) -> StreamApp:
    return open_manifest(path).parse()


def parse_app(resource: Mapping[str, Any]) -> StreamApp:
    """Check a StreamApp that is already plain data, as the API server gives it."""
    check_size(resource.get("spec"))
    try:
        return StreamApp.model_validate(dict(resource))
    except ValidationError as error:
        raise InvalidSpecError(*field_faults(error, dict(resource), StreamApp)) from None


def _resources(document: Document) -> list[Document]:
    """`kubectl get` wraps what it prints in a List."""
    match document.data:
        case {"kind": "List", "items": list(items)}:
            found = [document.part(("items", index), item) for index, item in enumerate(items)]
        case _:
            found = [document]
    return [each for each in found if isinstance(each.data, dict)]
