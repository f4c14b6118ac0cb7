"""One app's writes: its children, its status and its Events."""

import logging
import time
from datetime import UTC, datetime

from headrace_operator.api import Api, ApiError
from headrace_operator.kinds import EVENT, FIELD_MANAGER, STREAM_APP, Json
from headrace_operator.observed import Observed
from headrace_operator.observer import Observer
from headrace_operator.plan.actions import Action, Apply, Delete, Event, Patch
from headrace_operator.status import Status

logger = logging.getLogger(__name__)


class Writer:
    """Tells the observer to read again whatever it has tried to write."""

    def __init__(self, api: Api, observer: Observer) -> None:
        self._api = api
        self._observer = observer

    async def carry_out(self, observed: Observed, action: Action) -> None:
        try:
            await self._write(observed.key.namespace, action)
        finally:
            self._observer.invalidate(action.kind)
        await self.record(observed, action.event)

    async def _write(self, namespace: str, action: Action) -> None:
        match action:
            case Apply(kind, body):
                await self._api.apply(kind, body)
            case Patch(kind, name, metadata):
                await self._api.patch(kind, namespace, name, {"metadata": metadata})
            case Delete(kind, name, uid):
                await self._api.delete(kind, namespace, name, uid)

    async def put_status(self, observed: Observed, status: Status) -> None:
        body = {
            "apiVersion": STREAM_APP.api_version,
            "kind": STREAM_APP.name,
            "metadata": _identity(observed),
            "status": status.as_json(),
        }
        try:
            await self._api.apply(STREAM_APP, body, "/status")
        except ApiError as error:
            if "field not declared in schema" in str(error):
                error.add_note("The CRD is older than the operator: apply the one in crds/")
            raise
        finally:
            self._observer.invalidate(STREAM_APP)

    async def record(self, observed: Observed, event: Event | None) -> None:
        if event is None:
            return
        level = logging.WARNING if event.warning else logging.INFO
        logger.log(level, "%s: %s: %s", observed.key, event.reason, event.message)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        name = f"{observed.key.name}.{time.time_ns():x}"
        subject = {"apiVersion": STREAM_APP.api_version, "kind": STREAM_APP.name, **_identity(observed)}
        body = {
            "metadata": {"namespace": observed.key.namespace, "name": name},
            "involvedObject": subject,
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(EVENT, body)
        except ApiError as error:
            logger.warning("%s: the Event was not recorded: %s", observed.key, error)


def _identity(observed: Observed) -> Json:
    return {field: observed.resource["metadata"][field] for field in ("namespace", "name", "uid")}
