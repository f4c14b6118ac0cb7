"""The files that are generated from the StreamApp model, by their paths in the repository."""

from pathlib import Path

from headrace.model.editor_schema import render_editor_schema
from headrace_operator.crd.definition import NAME, render
from headrace_operator.crd.reference import render_reference

GENERATED_FILES = {
    Path(f"crds/{NAME}.yaml"): render,
    Path(f"charts/headrace/crds/{NAME}.yaml"): render,
    Path("schemas/streamapp.json"): render_editor_schema,
    Path("docs/reference.md"): render_reference,
}
