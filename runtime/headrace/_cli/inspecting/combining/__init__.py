"""From what each instance says of itself to the whole app. Nothing here does any I/O."""
