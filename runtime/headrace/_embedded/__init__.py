"""A log inside the process. Everything runs on the caller's thread."""
