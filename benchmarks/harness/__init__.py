"""What all benchmark suites share."""
