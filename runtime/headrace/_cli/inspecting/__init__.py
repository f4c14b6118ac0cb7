"""Looking inside a running app: asking its instances, combining their answers, `tail` and `profile`."""
