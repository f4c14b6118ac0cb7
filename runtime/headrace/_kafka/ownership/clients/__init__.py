"""The Kafka clients around the state machine: its errands become requests, and replies become events."""
