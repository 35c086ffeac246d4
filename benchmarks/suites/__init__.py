"""Each folder is a suite: some workloads, and the loaders that run them.

Its `__init__.py` has WORKLOADS, CONTESTANTS, UNIT, and `prepare(folder, options)` to make the data.
`with_<contestant>.py` runs in that contestant's environment, and has
`build(workload, folder, threads)`. That returns a function which runs one epoch and says how many
units it delivered, or None for a workload that this contestant cannot do.
"""
