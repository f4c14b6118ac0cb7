"""`headrace profile`: where the threads of every instance spend their time."""
