"""Runs kopf for its watches alone. Event handlers add no finalizer and write nothing."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import kopf
from kubernetes.aio.client import Configuration

from headrace_operator.kinds import APP_LABEL, FIELD_MANAGER, STREAM_APP, Kind
from headrace_operator.watch_audit import WatchAudit


async def watch(
    configuration: Configuration,
    namespaces: Sequence[str],
    audit: WatchAudit,
    others: Sequence[asyncio.Task[None]],
) -> None:
    """Returns on SIGTERM or SIGINT, once it has ended the `others`. Raises when a watch fails for good."""
    registry = kopf.OperatorRegistry()
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need cluster-wide rights to namespaces and CRDs.
    settings.scanning.disabled = True
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.watching.server_timeout = 600
    settings.watching.client_timeout = 610
    settings.watching.chunk_size = 200

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        # kopf calls this again after a 401, and the client then reads the rotated token.
        header = await configuration.get_api_key_with_prefix("BearerToken")
        return kopf.ConnectionInfo(
            server=configuration.host,
            ca_path=configuration.ssl_ca_cert,
            insecure=not configuration.verify_ssl,
            token=header.split()[-1] if header else None,
            certificate_path=configuration.cert_file,
            private_key_path=configuration.key_file,
        )

    @kopf.on.cleanup(registry=registry)
    async def end_others(**_: Any) -> None:
        # kopf would otherwise wait 5 s for the tasks that they have started, and the next leader with it.
        for task in others:
            task.cancel()
        await asyncio.wait(others)

    for kind in audit.kinds:
        _forward_events(kind, registry, audit)
        if kind != STREAM_APP:
            settings.watching.label_selectors[kind.group, kind.version, kind.plural] = APP_LABEL
    await kopf.operator(
        registry=registry,
        settings=settings,
        standalone=True,
        # Left to itself, kopf looks up the user's name, and the pod's user has none.
        identity=FIELD_MANAGER,  # type: ignore[arg-type]
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


def _forward_events(kind: Kind, registry: kopf.OperatorRegistry, audit: WatchAudit) -> None:
    @kopf.on.event(kind.group, kind.version, kind.plural, id=kind.plural, registry=registry)
    async def forward(event: kopf.RawEvent, **_: Any) -> None:
        audit.hear(kind, dict(event["object"]), event["type"] == "DELETED", time.monotonic())
