"""Tables: those that store the rows that they are given, and the steps that only view them."""
