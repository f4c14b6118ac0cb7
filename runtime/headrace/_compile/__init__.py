"""From a topology to the plan that tasks run."""
