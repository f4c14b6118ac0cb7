"""Real servers for the tests: installs, starts and stops Apache Kafka and Kubernetes."""
