"""Which view each route under /api gives. A request names apps, steps, stores and keys, and no address."""

from collections.abc import Callable, Mapping

from headrace._cli.ui.reading.source import AppState, Source
from headrace._cli.ui.refusals import Refused
from headrace._cli.ui.shaping import failures, on_demand, placement, steps
from headrace._cli.ui.views import View

_OF_AN_APP: dict[str, Callable[[AppState, Mapping[str, str]], View]] = {
    "app": lambda app, _: steps.app_view(app),
    "step": lambda app, given: steps.step_view(app, _required(given, "step")),
    "placement": lambda app, _: placement.placement_view(app),
    "failures": lambda app, _: failures.failures_view(app),
    "tail": lambda app, given: on_demand.tail_view(app, _required(given, "listener"), given),
    "store": lambda app, given: on_demand.store_page(app, _required(given, "store"), given),
    "profile": lambda app, given: on_demand.profile_view(app, _required(given, "step")),
}


def answer(source: Source, route: str, parameters: Mapping[str, str]) -> View:
    if route == "fleet":
        return source.fleet()
    if route not in _OF_AN_APP:
        raise Refused(404, "NotFound", "The console has no such view.")
    return _OF_AN_APP[route](source.app(_required(parameters, "app")), parameters)


def _required(parameters: Mapping[str, str], name: str) -> str:
    if not (value := parameters.get(name)):
        raise Refused(400, "BadRequest", f"The parameter {name} is missing.")
    return value
