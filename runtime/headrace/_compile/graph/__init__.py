"""A topology as plain data, and what can be asked of it before it is planned."""
