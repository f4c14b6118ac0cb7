"""Keys and values, and the bytes that they become in topics and stores."""
