"""Tasks, and the order in which they commit. The same code runs on Kafka and on the embedded log."""
