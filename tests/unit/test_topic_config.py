"""The settings that a manifest may give its topics."""

import pytest
from pydantic import ValidationError

from headrace.model.kafka import Kafka


def kafka(**fields):
    return Kafka.model_validate({"bootstrapServers": "kafka:9092", **fields})


@pytest.mark.parametrize("name", ["cleanup.policy", "retention.ms", "retention.bytes"])
def test_only_an_output_may_have_settings_that_delete_records(name):
    assert kafka(outputTopicConfig={name: 1}).output_topic_config == {name: 1}
    with pytest.raises(ValidationError, match=f"{name} cannot be set"):
        kafka(internalTopicConfig={name: 1})


@pytest.mark.parametrize("field", ["internalTopicConfig", "outputTopicConfig"])
def test_a_setting_has_a_plain_name_and_a_plain_value(field):
    with pytest.raises(ValidationError, match="is not the name of a topic's setting"):
        kafka(**{field: {"segmentBytes": 1}})
    with pytest.raises(ValidationError, match="must be text, a number"):
        kafka(**{field: {"segment.bytes": [1]}})
