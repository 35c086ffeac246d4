"""The order of samples, and their way from a source into batches."""
