"""The one way from stored samples to a batch, with its prefetching and its skipping."""
