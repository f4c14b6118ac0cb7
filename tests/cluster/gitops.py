"""What Argo CD's check, which the chart ships, makes of a StreamApp."""

import json

from tests.cluster.installation import CHART
from tests.harness.processes import run
from tests.harness.tools import lua_program


def _as_lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{_as_lua(name)}]={_as_lua(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(_as_lua, value)) + "}"
    return f" [==[{value}]==] " if isinstance(value, str) else json.dumps(value)


def argo_health(resource):
    given = {"metadata": {"generation": resource["metadata"]["generation"]}, "status": resource["status"]}
    script = (
        f"obj = {_as_lua(given)}\nio.write(dofile({_as_lua(str(CHART / 'gitops/argocd-health.lua'))}).status)"
    )
    return run(lua_program(), "-", input=script).stdout
