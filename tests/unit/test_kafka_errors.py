import pytest
from confluent_kafka import KafkaError, KafkaException

from headrace._kafka.client.errors import failure_of


def wrapped(cause, times):
    """As confluent-kafka raises a fatal error when that many delivery reports follow it in one poll."""

    def flush():
        error = cause
        for _ in range(times):
            error, inner = SystemError("a callback returned a result with an exception set"), error
            error.__cause__ = inner
        raise error

    return flush


@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_fatal_error_is_found_behind_the_callbacks_that_ran_after_it(times):
    assert (
        failure_of(wrapped(KafkaException(KafkaError(KafkaError._FENCED)), times)).code()
        == KafkaError._FENCED
    )


def test_any_other_system_error_is_a_crash():
    with pytest.raises(SystemError):
        failure_of(wrapped(MemoryError(), 1))


def test_so_is_one_that_has_lost_its_exception():
    assert failure_of(wrapped(KafkaError(KafkaError._FENCED), 0)).code() == KafkaError._FENCED


def test_a_producer_that_has_lost_its_error_has_failed_all_the_same():
    lost = SystemError(
        "<method 'flush' of 'cimpl.Producer' objects> returned NULL without setting an exception"
    )
    assert failure_of(wrapped(lost, 0)).code() == KafkaError._FATAL
