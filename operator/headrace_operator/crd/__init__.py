"""Generates the StreamApp CustomResourceDefinition and reference from the model that the runtime reads."""
