"""The back ends, which run the programs of plans on the CPU or a GPU."""
