"""`headrace tail`: live records from every instance."""
