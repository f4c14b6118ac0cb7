"""Finds what is wrong with a StreamApp without running any of its code."""

from headrace._compile.plan.plan import Plan
from headrace._compile.plan.settings import Settings
from headrace._compile.yaml.from_steps import topology_from_steps
from headrace.model.app import StreamApp


def check_app(app: StreamApp) -> Plan | None:
    """Raise InvalidTopologyError, or return a plan that can be looked at but not run.

    An entrypoint cannot be checked without running it, and gives None.
    """
    if app.spec.topology is None:
        return None
    topology = topology_from_steps(app.spec.topology, app.spec.code)
    return Plan(topology, Settings.of(app.application_id, app.spec))
