"""When two keys are one, and how each store spells them."""
