"""The settings of clients and topics that a user may add, and why the others are refused."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema

_ANY_OBJECT = WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
_REFUSED = {
    "it is a secret, and a manifest is not: use tls or sasl": (
        r".*\.(password|secret|passphrase)|ssl\.key\.pem|ssl_key|sasl\.jaas\.config|sasl\.oauthbearer\..*key\.pem"
    ),
    "use bootstrapServers": r"bootstrap\.servers|metadata\.broker\.list",
    "it follows from tls and sasl": r"security\.protocol|sasl\.(mechanisms?|username)",
    "it follows from applicationId": r"group\.id|group\.instance\.id|transactional\.id",
    "it follows from failoverTimeout and commitInterval": (
        r"(session|transaction|message|delivery)\.timeout\.ms|max\.poll\.interval\.ms"
    ),
    "use startFrom": r"auto\.offset\.reset",
    "records could be lost or repeated": (
        r"acks|request\.required\.acks|enable\.idempotence|enable\.gapless\.guarantee|retries"
        r"|message\.send\.max\.retries|max\.in\.flight.*|queuing\.strategy|isolation\.level|enable\.auto\..*"
        r"|auto\.commit\..*|offset\.store\..*|delivery\.report\.only\.error"
    ),
    "keys would go to the wrong tasks": (
        r"partitioner|partition\.assignment\.strategy|group\.(protocol|remote).*"
    ),
    "topics would be made with the wrong settings": r"allow\.auto\.create\.topics",
    "Headrace depends on its value": (
        r"enable\.partition\.eof|logger|log\.queue|enabled_events|default[._]topic[._]conf(ig)?|.*_cb|on_.*|test\..*"
    ),
}


def _check_form(name: str, value: Any, kind: str) -> None:
    if not re.fullmatch(r"[a-z0-9._]{1,100}", name):
        raise ValueError(f"{name!r:.60} is not the name of {kind}")
    if not isinstance(value, str | int | float):
        raise ValueError(f"{name} must be text, a number, true or false")


def _check_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """No message quotes a value, which might be a secret."""
    for name, value in settings.items():
        for reason, names in _REFUSED.items():
            # librdkafka takes a topic's settings with this prefix too.
            if re.fullmatch(names, name.removeprefix("topic.")):
                raise ValueError(f"{name:.100} cannot be set: {reason}")
        _check_form(name, value, "a librdkafka setting")
    return settings


ClientConfig = Annotated[
    dict[str, Any],
    Field(max_length=200),
    AfterValidator(_check_settings),
    _ANY_OBJECT,
]


def _check_topic_settings(settings: dict[str, Any]) -> dict[str, Any]:
    for name, value in settings.items():
        _check_form(name, value, "a topic's setting")
    return settings


def _check_keeps_state(settings: dict[str, Any]) -> dict[str, Any]:
    for name in ("cleanup.policy", "retention.ms", "retention.bytes"):
        if name in settings:
            raise ValueError(f"{name} cannot be set: state and unprocessed records could be deleted")
    return settings


TopicConfig = Annotated[
    dict[str, Any], Field(max_length=200), AfterValidator(_check_topic_settings), _ANY_OBJECT
]
InternalTopicConfig = Annotated[TopicConfig, AfterValidator(_check_keeps_state)]
