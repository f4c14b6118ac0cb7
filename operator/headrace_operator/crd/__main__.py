"""Rewrites the generated files. Run it from the root of the repository."""

from headrace_operator.crd.files import GENERATED_FILES

for path, render in GENERATED_FILES.items():
    path.write_text(render(), encoding="utf-8")
    print(f"wrote {path}")
