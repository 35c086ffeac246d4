"""Makes batches of stored samples, with prefetching and the skipping of bad samples."""
