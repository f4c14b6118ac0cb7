"""The builder and its verbs, which YAML calls too."""
