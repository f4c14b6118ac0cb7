"""One module or folder for each verb: its options, its node, its traits and its processor."""
