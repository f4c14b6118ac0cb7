"""Where slots and their standbys should be. Pure functions of the table and of measured loads."""
