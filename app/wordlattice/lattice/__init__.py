"""Word lattices: how they are made from the search's tokens, and what is read off them."""
