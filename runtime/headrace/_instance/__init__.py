"""One instance of an app: a supervisor, its threads, and its HTTP port."""
