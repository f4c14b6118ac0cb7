"""The two logs that tasks run on: Kafka, and one in the process for files and tests."""
