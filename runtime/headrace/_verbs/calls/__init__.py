"""mapAsync and mapBatch. A task's Lookahead runs them, ahead of their records' turn."""
