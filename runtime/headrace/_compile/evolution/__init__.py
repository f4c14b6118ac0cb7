"""Whether a changed topology can go on with the state of earlier ones."""
