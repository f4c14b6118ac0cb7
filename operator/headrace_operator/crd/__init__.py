"""Generates the StreamApp CustomResourceDefinition from the model that the runtime reads."""
