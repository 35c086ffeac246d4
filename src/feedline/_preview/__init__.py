"""Contact sheets of batches. Imported on first use, since Pillow's drawing modules load slowly."""
