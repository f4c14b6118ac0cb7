"""What people ask of a running app through Kafka: to replay dead letters, and to pass over a record."""
