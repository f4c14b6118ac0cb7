"""Users' functions and expressions, as a graph holds and checks them."""
