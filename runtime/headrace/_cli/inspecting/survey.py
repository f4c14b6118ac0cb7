"""A first look at every instance, before a command starts to listen or to sample."""

import sys
from concurrent.futures import ThreadPoolExecutor

from headrace._cli.inspecting.client import RefusedError
from headrace._cli.inspecting.combining.coverage import missing_tasks
from headrace._cli.inspecting.sources import Source
from headrace._cli.kubectl import NoAnswerError
from headrace._errors import HeadraceError
from headrace._instance.logs import printable
from headrace.model.inspection import Inspection


def survey(source: Source, token: str | None) -> dict[str, Inspection | str]:
    """It is an error if none answers."""

    def inspect(instance: str) -> Inspection | str:
        try:
            return source.client(instance, token).inspect()
        except (NoAnswerError, RefusedError) as error:
            return str(error)

    if not (names := source.instances()):
        raise NoAnswerError(f"{source.title} has no pods")
    with ThreadPoolExecutor(len(names)) as pool:
        readings = dict(zip(names, pool.map(inspect, names), strict=True))
    if not any(isinstance(each, Inspection) for each in readings.values()):
        raise HeadraceError(f"{names[0]}: {readings[names[0]]}")
    return readings


def tell_of_missing_tasks(readings: dict[str, Inspection | str]) -> None:
    if missing := missing_tasks([each for each in readings.values() if isinstance(each, Inspection)]):
        tell(missing)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
