"""Sources whose samples are rows of numbers."""
