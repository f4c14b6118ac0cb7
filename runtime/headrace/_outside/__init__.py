"""Runs calls and sinks beside a thread's main loop, which never waits for them."""
