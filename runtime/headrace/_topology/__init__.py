"""The graph that YAML and Python both build, and the plan that is made from it."""
