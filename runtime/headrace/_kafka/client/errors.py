"""What a Kafka error means for the thread that meets it."""

import logging
from collections.abc import Callable

from confluent_kafka import KafkaError, KafkaException

from headrace._errors import HeadraceError, RecordFailedError, ServiceUnavailable, StateUnreadableError

log = logging.getLogger(__name__)


class KafkaUnreachableError(HeadraceError):
    """No broker answers."""


class KafkaLoginFailedError(KafkaUnreachableError):
    """The brokers, or the token endpoint, do not take the app's credentials."""


class KafkaTlsFailedError(KafkaUnreachableError):
    """One side does not trust the other's certificate."""


class InvalidKafkaSettingsError(HeadraceError):
    """librdkafka refuses a setting, a certificate or a key."""


class KafkaRefusedError(HeadraceError):
    """The brokers refuse a request, and trying again will not help."""


class KafkaAccessDeniedError(KafkaRefusedError):
    """The app's user lacks an ACL."""


class InputGapError(HeadraceError):
    """Records that were never processed have been deleted from an input topic."""


class OffsetsLostError(HeadraceError):
    """The app has run, but neither its group nor its ledger says how far."""


class InputReplacedError(HeadraceError):
    """A topic was deleted and made again, and reading the new one from its start could give wrong results."""


class StateLostError(HeadraceError):
    """A store's changelog has lost rows, and this instance has no files that make up for it."""


class FencedError(HeadraceError):
    """Another process has taken this thread's place in the group."""


class EvictedError(HeadraceError):
    """The thread may have been fenced by another id of its own, so only it must start again."""


class CommitStuckError(HeadraceError):
    """Only the end of the process makes sure that librdkafka does not send the commit's offsets later."""


TASK_FAULTS = (
    RecordFailedError,
    ServiceUnavailable,
    InputGapError,
    InputReplacedError,
    StateLostError,
    StateUnreadableError,
)
"""They stop one task, and its thread's others go on."""

_MISSING_ACLS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "the topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "the group that applicationId names",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "the cluster",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "the transactional ids that begin with applicationId",
}
_RECORD_REFUSALS = {KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP, KafkaError.MSG_SIZE_TOO_LARGE}
_UNSEEN_SETTINGS = (
    ". See the topic's max.message.bytes, message.timestamp.after.max.ms and cleanup.policy. "
    "Such a record follows onError if the app is allowed DescribeConfigs on its outputs"
)
_REFUSALS = {
    *_RECORD_REFUSALS,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_CONFIG,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
}


def error_of(exception: KafkaException) -> KafkaError:
    error: KafkaError = exception.args[0]
    return error


def failure_of(work: Callable[[], object]) -> KafkaError | None:
    """Lets the caller recover outside an `except`.

    On Python 3.11, an error that a client raises inside one keeps the first exception for good, and with it
    the tasks and the producer that its frames hold.
    """
    try:
        work()
    except (KafkaException, KafkaError, SystemError) as raised:  # type: ignore[misc]
        if (error := _unwrapped(raised)) is None:
            raise
        return error
    return None


def _unwrapped(raised: BaseException | None) -> KafkaError | None:
    """After a fatal error a client goes on to its other callbacks, which wrap, strip or lose that error."""
    while isinstance(raised, SystemError):
        if raised.__cause__ is None and "cimpl.Producer" in str(raised):
            return KafkaError(KafkaError._FATAL, "the producer has failed, as when it is fenced")
        raised = raised.__cause__
    if isinstance(raised, KafkaException):
        return error_of(raised)
    # The one that was raised has a traceback, and with it the tasks and the producer.
    return KafkaError(raised.code(), raised.str()) if isinstance(raised, KafkaError) else None


def raise_if_lasting(error: KafkaError, doing: str) -> None:
    """Return if the error may pass by itself."""
    if resource := _MISSING_ACLS.get(error.code()):
        raise KafkaAccessDeniedError(
            f"Kafka refused to {doing}, for lack of an ACL on {resource}: {error.str()}"
        )
    if error.code() in _REFUSALS:
        hint = _UNSEEN_SETTINGS if error.code() in _RECORD_REFUSALS else ""
        raise KafkaRefusedError(f"Kafka refused to {doing}: {error.str()}{hint}")


def is_rebalance(error: KafkaError) -> bool:
    return error.code() in (KafkaError.REBALANCE_IN_PROGRESS, KafkaError.ILLEGAL_GENERATION)


def check_consumer_error(error: KafkaError, topic: str | None, partition: int | None) -> None:
    """Raise, or log an error that librdkafka gets over by itself."""
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise InputGapError(
            f"topic {topic}, partition {partition} no longer has the app's offset: {error.str()}"
        )
    # A fenced consumer hears it as _FATAL, with the cause only in the text.
    if error.code() == KafkaError.FENCED_INSTANCE_ID or "Static consumer fenced" in error.str():
        raise FencedError("another process runs with this instance's name, and has taken its place")
    raise_if_lasting(error, f"let the app read {topic or 'its input'}")
    if error.code() == KafkaError._FATAL:
        raise RuntimeError(f"the consumer failed: {error.str()}")
    log.warning("Kafka: %s", error.str())
