"""What one instance said when it was last asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus

from headrace._cli.inspecting.client import Client, OlderReleaseError, RefusedError
from headrace._cli.kubectl import NoAnswerError
from headrace.model.inspection import Inspection
from headrace.model.report import InstanceReport

QUERIES_OFF = "Queries are off for this app. Set spec.queries to see code, keys, records and tracebacks."


@dataclass(frozen=True)
class Answer:
    name: str
    report: InstanceReport | None = None
    inspection: Inspection | None = None
    """An instance of an older release has only a report."""
    why: str = ""
    """Why there is no inspection."""
    locked: str | None = None
    """Why its inspection holds no keys or code."""
    connect: Callable[[], Client] | None = None
    """The way to it that worked."""
    node: str | None = None
    revision: str | None = None
    container_restarts: int = 0


def ask(name: str, connect: Callable[[], Client], no_token: str) -> Answer:
    """If the token is refused, it asks again for what is open to all."""
    try:
        client = connect()
        inspection = client.inspect()
    except OlderReleaseError as error:
        return Answer(name, error.report, why=error.message)
    except RefusedError as error:
        if client.token and (error.status == HTTPStatus.UNAUTHORIZED or error.reason == "TokenUnusable"):
            refused = f"{name} refused the token: {error.message.rstrip('.')}."
            return ask(name, lambda: replace(connect(), token=None), refused)
        return Answer(name, why=error.message or str(error))
    except NoAnswerError as error:
        return Answer(name, why=str(error))
    locked = None if inspection.has_token else no_token if inspection.has_queries else QUERIES_OFF
    return Answer(name, inspection.report, inspection, locked=locked, connect=connect)
