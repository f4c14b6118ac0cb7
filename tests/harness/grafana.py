"""Grafana's schema of dashboards. It is published as TypeScript, and turned into JSON Schema here."""

import json
import os
from pathlib import Path

from tests.harness.cache import cached
from tests.harness.conda import conda_environment
from tests.harness.processes import run

_PACKAGES = ("@grafana/schema@13.2.3", "ts-json-schema-generator@2.4.0")
_TYPES = "./node_modules/@grafana/schema/dist/types/raw"
_SOURCE = f"""\
import {{Dashboard}} from "{_TYPES}/dashboard/x/types.gen";
import * as stat from "{_TYPES}/composable/stat/panelcfg/x/types.gen";
import * as series from "{_TYPES}/composable/timeseries/panelcfg/x/types.gen";
export interface Parts {{
  dashboard: Dashboard; stat: stat.Options; timeseries: series.Options; custom: series.FieldConfig
}}
"""


def grafana_schema(part: str) -> dict:
    """Of a `dashboard`, the options of a `stat` or a `timeseries`, or the latter's `custom` settings."""

    def generate(directory: Path) -> None:
        programs = conda_environment("node", ["nodejs >=20"]) / "bin"
        env = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
        (directory / "package.json").write_text("{}")
        (directory / "parts.ts").write_text(_SOURCE)
        run(programs / "npm", "install", "--ignore-scripts", "--no-audit", *_PACKAGES, env=env, cwd=directory)
        options = ("--path=parts.ts", "--type=Parts", "--no-type-check", "--expose=none", "--no-top-ref")
        run(
            directory / "node_modules/.bin/ts-json-schema-generator",
            *options,
            "--out=parts.json",
            env=env,
            cwd=directory,
        )

    parts = json.loads((cached("grafana", [*_PACKAGES, _SOURCE], generate) / "parts.json").read_text())
    return {**parts["properties"][part], "definitions": parts.get("definitions", {})}
