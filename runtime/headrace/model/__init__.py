"""The StreamApp as typed data, and what pods and the operator agree on. Runs no user code."""
