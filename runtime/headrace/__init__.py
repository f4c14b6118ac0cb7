"""Stateful, exactly-once Kafka stream apps."""
