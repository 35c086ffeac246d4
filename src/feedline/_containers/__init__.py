"""What a loader delivers."""
