"""What users see: the DSL, and the classes that they hand to it or subclass."""
