"""Change events, as Kafka Connect and Debezium write them."""
