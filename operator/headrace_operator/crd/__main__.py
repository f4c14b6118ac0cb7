"""Rewrites the generated files. Run it from the root of the repository."""

from headrace_operator.crd.definition import GENERATED_FILES, render

for path in GENERATED_FILES:
    path.write_text(render(), encoding="utf-8")
    print(f"wrote {path}")
