from pathlib import Path
from typing import Literal

import pytest
from pydantic import Field

from headrace.model.base import Model
from headrace.model.kubectl_yaml import read_documents
from headrace.model.steps import VERBS
from headrace_operator.crd.definition import definition, render, resource_schema
from headrace_operator.crd.files import GENERATED_FILES
from headrace_operator.crd.schema import UNTYPED, structural_schema

ROOT = Path(__file__).parents[3]


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field, f"{path}.{name}")
    for keyword in ("items", "additionalProperties"):
        yield from fields(schema[keyword], path) if keyword in schema else ()


@pytest.mark.parametrize("path", GENERATED_FILES, ids=str)
def test_generated_file_is_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == GENERATED_FILES[path](), "run `make generate`"


def test_kubectl_reads_the_file_as_it_was_meant():
    assert [document.data for document in read_documents(render().encode())] == [definition()]


def test_every_field_has_a_description():
    assert [path for path, field in fields(resource_schema()) if not field.get("description")] == [
        ".metadata"
    ]


def test_a_step_has_the_verbs_and_the_two_fields_that_the_one_verb_rule_discounts():
    step = resource_schema()["properties"]["spec"]["properties"]["topology"]["items"]
    assert set(step["properties"]) == {"name", "from", *VERBS}
    assert [name for name, field in step["properties"].items() if "default" in field] == []


def test_columns_and_the_scale_subresource_name_real_fields():
    version = definition()["spec"]["versions"][0]
    columns = [column["jsonPath"].partition("[")[0] for column in version["additionalPrinterColumns"]]
    paths = {*columns, *version["subresources"]["scale"].values()}
    assert paths - dict(fields(resource_schema())).keys() == {".metadata.creationTimestamp"}


class Bounds(Model):
    low: int = Field(1, ge=0)
    high: int = 4


class Options(Model):
    plain: Bounds = Bounds()
    wide: Bounds = Bounds(high=8)
    optional: list[Bounds] | None = Field(None, max_length=3)
    """Spread over
    two lines."""
    ratio: float = Field(0.5, gt=0)
    only: Literal["one"]
    either: Bounds | str


def test_a_model_becomes_a_structural_schema():
    schema = structural_schema(Options, {"Bounds.high": {"maximum": 9}})
    bounds = {
        "type": "object",
        "properties": {
            "low": {"type": "integer", "default": 1, "minimum": 0},
            "high": {"type": "integer", "default": 4, "maximum": 9},
        },
    }
    assert schema["required"] == ["only", "either"]
    assert schema["properties"] == {
        "plain": {**bounds, "default": {}},
        "wide": {**bounds, "default": {"high": 8}},
        "optional": {
            "description": "Spread over two lines.",
            "type": "array",
            "items": bounds,
            "maxItems": 3,
        },
        "ratio": {"type": "number", "default": 0.5, "minimum": 0, "exclusiveMinimum": True},
        "only": {"type": "string", "enum": ["one"]},
        "either": {UNTYPED: True},
    }


def test_a_keyword_that_a_crd_lacks_is_not_dropped_silently():
    class Pair(Model):
        pair: tuple[int, str]

    with pytest.raises(ValueError, match="prefixItems"):
        structural_schema(Pair, {})
