"""Reading stores over HTTP.

The supervisor's process has the `endpoint`, which hands a request to the `router`. That asks a thread of
its own who owns the store's partitions, and then each owner: over a `line` if it is here, and through the
`peers` if it is not. In a thread's process the `desk` answers, by a `scan` of the committed rows.
"""
