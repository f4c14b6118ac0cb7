"""What verbs are made with."""
