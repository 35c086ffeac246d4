"""Makes test files, with Pillow and plain Python only."""
