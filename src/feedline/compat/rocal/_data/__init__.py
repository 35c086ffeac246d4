"""Where the samples of a pipeline come from, and in which order."""
