"""The apps of a cluster, read through the user's kubectl."""
