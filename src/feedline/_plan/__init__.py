"""Each sample's program of primitive ops, and the random numbers behind it."""
