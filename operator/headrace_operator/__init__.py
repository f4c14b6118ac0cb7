"""The Kubernetes operator. Nothing in this package is a public Python API."""
