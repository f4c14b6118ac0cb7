"""Tasks on Kafka: restoring them, feeding them, and committing their work."""
