"""`headrace init`: a small Python app with its test, sample input, Dockerfile and manifest."""

import json
import re
import shlex
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template

from headrace._errors import HeadraceError
from headrace._instance.logs import printable
from headrace.model.app import APP_NAME_PATTERN, MAX_APP_NAME_LENGTH
from headrace.model.editor_schema import render_editor_schema

_PLACEHOLDER_REGISTRY = "registry.example.com"


def write_starter(directory: Path, bootstrap_servers: str, image: str | None, base_image: str | None) -> None:
    name = _app_name(directory)
    image = _checked_image(image or f"{_PLACEHOLDER_REGISTRY}/{name}:1")
    fields = {
        "name": name,
        "base_image": _checked_image(base_image or f"{_PLACEHOLDER_REGISTRY}/headrace:{version('headrace')}"),
        # JSON text is YAML text, whatever it holds.
        "quoted_name": json.dumps(name),
        "image": json.dumps(image),
        "bootstrap_servers": json.dumps(bootstrap_servers),
    }
    contents = {
        each.name.removesuffix(".template"): Template(each.read_text("utf-8")).substitute(fields)
        for each in files("headrace._cli").joinpath("starter").iterdir()
    }
    _write_new(directory, dict(sorted(contents.items())) | {"streamapp.schema.json": render_editor_schema()})
    steps = (
        f"cd {shlex.quote(str(directory))}",
        f"headrace run streamapp.yaml --input {name}-orders=orders.csv",
        "pytest",
        f"docker build --tag {image} . && docker push {image}",
        "kubectl apply -f streamapp.yaml",
    )
    print(f"Wrote the app {name}. Next:", *(f"  {printable(step)}" for step in steps), sep="\n")
    if _PLACEHOLDER_REGISTRY in image + fields["base_image"]:
        print(f"Before you build, replace {_PLACEHOLDER_REGISTRY} in Dockerfile and streamapp.yaml.")


def _app_name(directory: Path) -> str:
    name = re.sub("[ _.]+", "-", directory.resolve().name.lower())[:MAX_APP_NAME_LENGTH].strip("-")
    if not re.fullmatch(APP_NAME_PATTERN, name):
        raise HeadraceError(
            f"the app is named after its directory, and {name!r} cannot name a StreamApp: "
            "start with a letter, and use a to z, digits and '-'"
        )
    return name


def _checked_image(image: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][-\w.:/@]*", image, re.ASCII):
        raise HeadraceError(f"{image!r} is not the name of an image")
    return image


def _write_new(directory: Path, contents: dict[str, str]) -> None:
    try:
        if taken := [name for name in contents if (directory / name).exists()]:
            raise HeadraceError(f"{directory} already has {', '.join(taken)}, so nothing was written")
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            (directory / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise HeadraceError(f"cannot write to {directory}: {error.strerror}") from None
