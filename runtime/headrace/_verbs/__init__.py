"""What each kind of node does to a record. Knows nothing of Kafka."""
