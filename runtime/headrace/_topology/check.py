"""Finds what is wrong with a StreamApp without running any of its code."""

from headrace._spec.app import StreamApp
from headrace._topology.from_steps import topology_from_steps
from headrace._topology.plan import Plan
from headrace._topology.settings import Settings


def check_app(app: StreamApp) -> Plan | None:
    """Raise InvalidTopologyError, or return a plan that can be looked at but not run.

    An entrypoint cannot be checked without running it, and gives None.
    """
    if app.spec.topology is None:
        return None
    topology = topology_from_steps(app.spec.topology, app.spec.code)
    return Plan(topology, Settings.of(app.application_id, app.spec))
