"""Runs tasks on Kafka. One thread, which is a process, calls everything here from its main loop."""
